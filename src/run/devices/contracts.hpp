#pragma once

#include <set>

#include "run/options/options.hpp"
#include "spec/case.hpp"

namespace opvet {

struct DeviceInfo;

// The contracts of one device: its kernels' own, below those of the command line.
class DeviceContracts {
 public:
  // Throws InputError.
  DeviceContracts(const DeviceInfo& info, const std::string& target, const RunOptions& options);

  // The case's own contract comes above these. Throws InputError.
  Contract of(const Case& spec) const;
  const Contract& of(const std::string& op) const;

  // Throws InputError where the contract for just this op names an input or an attribute that the catalogue's op, or
  // else all these cases of it, lack.
  void validate_names(const std::string& op, const std::vector<const Case*>& cases) const;

  // For reports: the contract in force for each of these ops. Empty where none has one.
  std::string note(const std::string& device, const std::set<std::string>& ops) const;

 private:
  Contracts merged_;  // "*" is always there, and each op has its keys too
  Contracts own_keys_;
};

}  // namespace opvet
