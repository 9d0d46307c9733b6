#include "device/worker/cuda_module.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdio>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "device/installation.hpp"
#include "device/worker/library.hpp"

namespace opvet {
namespace {

// The paths of pip's CUDA libraries, a line each. Only Python knows where its packages lie.
std::string ask_python_for_cuda_libraries() {
  const std::string command = shell_command(
      {python_program(), data_directory() / "python" / "opvet_cuda_libraries.py", library_directory() / "cuda-major"});
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) throw InputError("no process can be started to look for CUDA's libraries");
  std::string answer;
  for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) answer += static_cast<char>(letter);
  if (pclose(pipe) == 0) return answer;
  throw InputError(answer.empty() ? fmt::format("{} does not run, to look for those from pip", python_program())
                                  : answer);
}

// The loader takes a library that it has already loaded, wherever that lies. So no search path has to change.
void load_cuda_libraries_from_pip() {
  std::istringstream paths(ask_python_for_cuda_libraries());
  for (std::string path; std::getline(paths, path);) {
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw InputError(dlerror());
  }
}

}  // namespace

const OpvetPlugin* load_cuda_module(int ordinal) {
  const std::filesystem::path file = library_directory() / "libopvet_cuda.so";
  if (!std::filesystem::exists(file)) throw InputError("this opvet was built without the CUDA Toolkit");
  cuda_memory(ordinal);  // a missing driver or GPU is the plainer reason, and is found before cuBLAS takes time to load
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
    const std::string lack = dlerror();
    try {
      load_cuda_libraries_from_pip();
    } catch (const InputError& error) {
      throw InputError(fmt::format("the system's CUDA libraries do not load ({}), and {}", lack, error.what()));
    }
  }
  return load_plugin(file);
}

}  // namespace opvet
