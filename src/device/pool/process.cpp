#include "device/pool/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <system_error>
#include <thread>

#include "base/process_limits.hpp"
#include "device/wire/channel.hpp"

namespace opvet {
namespace {

constexpr double kPollSeconds = 0.05;  // how soon a cancellation is seen

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

// Renumbered above the descriptors that a child gets, so that handing over one cannot overwrite another.
Descriptor adopt(int number) {
  const Descriptor low(number);
  return Descriptor(checked(fcntl(number, F_DUPFD_CLOEXEC, kWorkerLifeline + 1), "fcntl"));
}

struct Ends {
  Descriptor read;
  Descriptor write;
};

Ends make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {adopt(ends[0]), adopt(ends[1])};
}

Ends make_sockets() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  return {adopt(ends[0]), adopt(ends[1])};
}

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.data()); });
  return pointers;
}

// Above every open descriptor, with room for those that other threads open before the child starts.
int descriptor_bound() {
  constexpr int kRoom = 256;
  int highest = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    highest = std::max(highest, std::stoi(entry.path().filename()));
  }
  return highest + kRoom;
}

// The ends become the child's descriptors 1, 2, 3 and so on; it inherits no others, and no blocked or ignored signals.
pid_t spawn(const Launch& launch, const WorkerEnds& ends) {
  const std::array<int, kWorkerLifeline> descriptors{ends.output, ends.output, ends.socket, ends.memory, ends.lifeline};
  const int bound = descriptor_bound();  // glibc has addclosefrom_np only from 2.34
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (int i = 0; i < kWorkerLifeline; ++i) posix_spawn_file_actions_adddup2(&actions, descriptors[i], i + 1);
  for (int i = kWorkerLifeline + 1; i < bound; ++i) posix_spawn_file_actions_addclose(&actions, i);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = -1;
  const int error = posix_spawnp(&pid, launch.command[0].c_str(), &actions, &attributes,
                                 c_strings(launch.command).data(), c_strings(launch.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + launch.command[0]);
  return pid;
}

// When the pipe's last writer is gone, the system kills the group. PR_SET_PDEATHSIG would not reach grandchildren, and
// fires when the thread that spawned the child ends.
void arm_lifeline(int read_end, pid_t group) {
  fcntl(read_end, F_SETOWN, -group);
  fcntl(read_end, F_SETSIG, SIGKILL);
  fcntl(read_end, F_SETFL, O_ASYNC);
}

std::string describe_end(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  if (signal == SIGKILL) return "was killed by SIGKILL, perhaps for lack of memory";
  // glibc has sigabbrev_np only from 2.32.
  static const std::map<int, const char*> names{
      {SIGABRT, "SIGABRT"}, {SIGALRM, "SIGALRM"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGPIPE, "SIGPIPE"}, {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"},
      {SIGSYS, "SIGSYS"},   {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  if (!names.contains(signal)) return fmt::format("crashed with signal {}", signal);
  return fmt::format("crashed with {} ({})", names.at(signal), strsignal(signal));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Process::Process(const Launch& launch)
    : host_(launch.host), memory_(adopt(checked(memfd_create("opvet", MFD_CLOEXEC), "memfd_create"))) {
  checked(ftruncate(memory(), kKernelNameBytes), "ftruncate");
  Ends sockets = make_sockets();
  Ends lifeline = make_pipe();
  Ends output = make_pipe();
  checked(fcntl(output.read.get(), F_SETFL, O_NONBLOCK), "fcntl");
  const WorkerEnds ends{output.write.get(), sockets.write.get(), memory(), lifeline.read.get()};
  pid_ = host_ != nullptr ? host_->start(ends) : spawn(launch, ends);
  // A worker loads no kernels before its first request, so these come in time.
  if (!is_host_itself()) {
    arm_lifeline(lifeline.read.get(), pid_);
    const rlimit no_core{1, 1};  // unlike 0, this also stops a dump into a pipe
    prlimit(pid_, RLIMIT_CORE, &no_core, nullptr);
  }
  if (host_ == nullptr) lift_memory_cap(pid_);
  socket_ = std::move(sockets.read);
  lifeline_ = std::move(lifeline.write);
  output_pipe_ = std::move(output.read);
}

Process::Event Process::wait(double deadline, const std::function<bool()>& cancelled) {
  while (true) {
    std::array<pollfd, 2> watched{{{socket(), POLLIN}, {output_pipe_.get(), POLLIN}}};
    const double seconds = std::clamp(deadline - monotonic_seconds(), 0.0, kPollSeconds);
    if (poll(watched.data(), watched.size(), static_cast<int>(std::ceil(seconds * 1000))) == 0) output_.flush();
    if (watched[1].revents != 0) read_output();
    if (watched[0].revents != 0) return Event::message;
    if (cancelled()) return Event::cancelled;
    // A child of the worker may hold the socket open.
    if (has_ended()) return Event::end;
    if (monotonic_seconds() >= deadline) return Event::deadline;
  }
}

void Process::read_output() {
  std::array<char, 1 << 16> buffer;  // a pipe's capacity
  const ssize_t count = read(output_pipe_.get(), buffer.data(), buffer.size());
  if (count > 0) output_.add({buffer.data(), static_cast<std::size_t>(count)});
  if (count == 0) output_pipe_ = Descriptor();
}

bool Process::has_ended() const {
  if (pid_ < 0) return true;
  if (host_ != nullptr) {
    pollfd hang_up{socket(), POLLRDHUP};
    return poll(&hang_up, 1, 0) > 0;
  }
  siginfo_t info{};
  // It is not reaped yet, so that no other group can take its number before `stop` kills this one.
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Process::signal(int number) const {
  if (pid_ > 0) kill(pid_, number);
}

std::string Process::stop(double grace) {
  if (pid_ < 0) return {};
  if (is_host_itself()) {
    pid_ = -1;
    shutdown(socket(), SHUT_RDWR);
    return "stopped answering";
  }
  for (const double deadline = monotonic_seconds() + grace; monotonic_seconds() < deadline && !has_ended();) {
    read_output();
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  const bool by_itself = has_ended();
  const int status = kill_and_reap();
  // LLVM's and Intel's OpenMP remove this only at a normal exit.
  unlink(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", pid_, getuid()).c_str());
  pid_ = -1;
  read_output();
  return by_itself ? describe_end(status) : "stopped answering";
}

int Process::kill_and_reap() const {
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);  // it may have left its group
  if (host_ != nullptr) return host_->reap(pid_);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  return status;
}

}  // namespace opvet
