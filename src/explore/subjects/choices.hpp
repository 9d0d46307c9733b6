#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensor/shape.hpp"

// A case is a function of named choices. To replay, vary or shrink it is to set some of them.
// Reports store the choices of failing cases, so a choice keeps its name, and each of its numbers its meaning.
namespace opvet::explorer {

// A line of a report describes every input of a case that has no more than so many.
inline constexpr std::size_t kMostListedInputs = 6;

// In the order in which a failure's needs are told.
enum class ChoiceKind : std::uint8_t {
  values,     // the Profile of an input
  layout,     // of an input, or of the cotangents
  size,       // the length of an axis
  pick,       // any other choice of an op's recipe
  attribute,  // a flag, or one of an attribute's words
  presence,   // of an optional input
  dtype,
  focus,      // from 1, the one input or result that a gradient is about
  cotangent,  // 1 for cotangents of one sign; or by name, their CotangentScale
  order,      // of the highest derivative that is checked
  digits,     // 0 for values of few digits
  family,     // 0 in all cases but those of one family
  reach,      // the Reach of an input of a user's case
  detail,     // where values come from, which is nothing to simplify
};

// Which numbers a choice takes beside its options.
enum class Openness : std::uint8_t {
  none,
  integer,  // any
  coded,    // the code of any number; see code_of_number
};

// The codes lie above every place in a list of options. They keep the digits of a float32.
Index code_of_number(double number);
// Nothing for a place in a list.
std::optional<double> number_of_code(Index code);

struct ChoiceKey {
  ChoiceKind kind = ChoiceKind::pick;
  std::string name;

  bool operator==(const ChoiceKey&) const = default;
  bool operator<(const ChoiceKey& other) const { return kind != other.kind ? kind < other.kind : name < other.name; }
};

struct Choice {
  ChoiceKey key;
  std::vector<Index> options;  // the simplest first. A size has one, its least value, and no upper end
  Index value = 0;
  bool is_rare = false;  // most cases take 0. The other options are alternatives, and on no scale
  Openness openness = Openness::none;
  double share_of_first = 0;  // so many of the drawn cases take the first option before all get their chance

  Index simplest() const;
};

// From `low` to `high`, and at least the first.
std::vector<Index> options_between(Index low, Index high);

using Settings = std::map<ChoiceKey, Index>;

// Answers each choice from the settings, or else from `otherwise`, and keeps a record.
class Chooser {
 public:
  explicit Chooser(const Settings& settings, std::function<Index(const Choice&)> otherwise = &Choice::simplest)
      : settings_(settings), otherwise_(std::move(otherwise)) {}

  // An answer that is no option becomes the simplest one.
  Index settle(Choice choice);
  Index among(ChoiceKind kind, const std::string& name, std::vector<Index> options);
  Index between(ChoiceKind kind, const std::string& name, Index low, Index high);
  Index rare(ChoiceKind kind, const std::string& name, Index count);
  Index size(const std::string& name, Index least) { return among(ChoiceKind::size, name, {least}); }

  Index of_family(const std::string& name, Index count) { return rare(ChoiceKind::family, name, count); }

  // One that has made the same choices so far, and takes these changes before its settings.
  Chooser with(const Settings& changes) const;

  std::vector<Choice> take_record() { return std::move(record_); }

 private:
  const Settings& settings_;
  Settings changes_;
  std::function<Index(const Choice&)> otherwise_;
  std::vector<Choice> record_;
};

}  // namespace opvet::explorer
