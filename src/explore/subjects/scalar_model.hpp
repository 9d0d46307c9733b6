#pragma once

#include <functional>

#include "explore/subjects/choices.hpp"
#include "explore/subjects/scalar_hint.hpp"
#include "spec/build/case_builder.hpp"

namespace opvet::explorer {

// How those attributes of a user's case vary that are no sizes: reals, flags, words, and integers that switch
// something off. The first option of each is the user's own, which may be to leave it out.
class ScalarModel {
 public:
  enum class Taker : std::uint8_t { nobody, reference, both };
  // Who takes the user's case with this attribute changed.
  using Trial = std::function<Taker(const Attrs::Item& changed)>;

  ScalarModel() = default;
  // `own` has the attributes that nothing else varies. It adds what it leaves out to `unreached`.
  ScalarModel(const Attrs& own, const std::vector<ScalarHint>& hints, const Trial& trial,
              std::vector<std::string>& unreached);

  // Those that differ from the user's own.
  Attrs choose(Chooser& chooser) const;
  Settings own_choices() const;
  // The choices for each stand-in that the hints have.
  std::vector<Settings> stand_ins() const;
  // Makes the checks of a variant follow its attributes that say which inputs require a gradient.
  void set_gradients(const Attrs& attrs, CaseBuilder& builder) const;

 private:
  struct Scalar {
    ScalarHint hint;
    std::optional<AttrValue> own;
  };

  static bool admits(const Scalar& scalar, double number);

  std::vector<Scalar> scalars_;
  std::vector<ScalarHint> stand_ins_;
};

}  // namespace opvet::explorer
