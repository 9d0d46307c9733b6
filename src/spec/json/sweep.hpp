#pragma once

#include "spec/json/field.hpp"

namespace opvet {

// Where the parts of a resolved case stand in its file.
class Origins {
 public:
  // What is at or below `resolved` comes from `written`. Later calls take precedence.
  void add(std::string resolved, std::string written);
  // The same for an object that a sweep's path made, and that has no parts in the file.
  void add_made(std::string resolved, std::string written);
  std::string locate(const std::string& resolved) const;

 private:
  struct Origin {
    std::string resolved;
    std::string written;
    bool has_parts = true;
  };

  std::vector<Origin> origins_;
};

// One entry of "cases" with the defaults, and the cases that its sweep makes of it. All of it throws SpecFault.
class Sweep {
 public:
  Sweep(const Field& written, const std::optional<Field>& defaults);

  // At most kMostCases.
  std::size_t size() const { return size_; }
  // At least the length of any of the cases as JSON.
  std::size_t bytes_per_case() const;
  // As "[dtype=float16,attrs.axis=0]"; empty without a sweep.
  std::string label(std::size_t number) const;
  // The first key of the sweep varies slowest.
  SpecJson resolve(std::size_t number, Origins& origins) const;

 private:
  // One key of the sweep.
  struct Axis {
    std::string key;
    std::vector<Field> values;
    std::size_t period = 1;  // how many cases in a row have one value

    const Field& value(std::size_t number) const { return values[number / period % values.size()]; }
  };
  // One dotted path of a key.
  struct Target {
    std::vector<std::string> path;
    std::size_t axis = 0;
    std::optional<std::size_t> part;  // of a tuple
  };

  void add_axis(const Field& list);

  std::string pointer_;
  std::vector<Field> members_;
  std::vector<Axis> axes_;
  std::vector<Target> targets_;  // short paths first, so that longer ones refine them
  std::size_t size_ = 1;
};

}  // namespace opvet
