#pragma once

#include <cstddef>
#include <functional>

// The process has one pool of threads. However its loops nest, no more threads work at once than the limit allows.
namespace opvet {

// The cores that this process may use.
int core_count();

// The limit counts the main thread, and is core_count() until it is set.
void set_thread_limit(int threads);
int thread_limit();

// Tasks that help the calling thread. A task runs only if a thread is free before the group ends, so the caller must be
// able to do all the work alone.
class HelperGroup {
 public:
  HelperGroup();
  HelperGroup(const HelperGroup&) = delete;
  HelperGroup& operator=(const HelperGroup&) = delete;
  // Drops the tasks that have not started, and waits for the others.
  ~HelperGroup();

  // The task must not throw.
  void offer(std::function<void()> task);

 private:
  friend class ThreadPool;

  const HelperGroup* parent_;  // the group whose task made this one, if any
  int running_ = 0;
};

// Calls work(0) … work(count − 1) on at most `most_threads` threads. Calls start in that order, and none starts once
// one has thrown or `must_stop` holds. Rethrows the exception of the lowest number, so every run shows the same error.
void parallel_for(std::size_t count, std::size_t most_threads, const std::function<void(std::size_t)>& work,
                  const std::function<bool()>& must_stop = nullptr);

}  // namespace opvet
