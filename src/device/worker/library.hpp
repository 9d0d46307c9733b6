#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "device/wire/protocol.hpp"
#include "device/worker/memory.hpp"

namespace opvet {

// Loads a shared library and asks it for its plugin. Throws InputError.
const OpvetPlugin* load_plugin(const std::filesystem::path& file);

// An opened plugin, with the memory that its kernels work in.
class Library {
 public:
  // `on_host` serves a plugin that works in host memory. Throws InputError.
  Library(const OpvetPlugin* plugin, int ordinal, std::unique_ptr<Memory> on_host);

  Greeting greeting() const;
  Memory& memory() const { return *memory_; }
  // Throws Fault::unsupported.
  const OpvetKernel& kernel(const std::string& name) const;

 private:
  void add_kernels(const OpvetPlugin& plugin);

  std::string description_;
  std::string contract_;
  std::unique_ptr<Memory> memory_;
  std::map<std::string, OpvetKernel> kernels_;
};

}  // namespace opvet
