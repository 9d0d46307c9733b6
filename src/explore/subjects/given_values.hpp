#pragma once

#include "explore/subjects/input_reach.hpp"
#include "explore/subjects/size_model.hpp"
#include "explore/subjects/subject.hpp"

namespace opvet::explorer {

// A tolerance that the user fixed suits values of one scale only.
bool has_fixed_tolerance(const Case& given);

// The values that the inputs of a user's case may take in its variants.
class GivenValues {
 public:
  // `inputs` are the case's own.
  GivenValues(const Case& given, const Tensors& inputs, Reference::Source source);

  // Finds how far the reference lets each input go beyond the user's values.
  void learn_reaches(const ValueProber& prober);
  // By input.
  std::vector<Reach> choose_reaches(Chooser& chooser) const;
  Settings own_choices() const;

  // For a variant with this graph. Throws InputError where an input has no values at these sizes.
  std::vector<InputTraits> traits(const Graph& graph, const NamedSizes& named, const Sizes& sizes,
                                  const NewLengths& lengths, const std::vector<Reach>& reaches) const;

  bool has_meaning(std::size_t input) const { return !inputs_[input].meaning->words().empty(); }
  ValueRange range() const { return range_; }
  // What the meanings and the ranges of the inputs leave out.
  std::vector<std::string> unreached() const;

 private:
  struct Input {
    InputRecipe recipe;
    Interval stated;  // the least and the greatest value that the user's case can give it
    Tensor sample;    // its values, where they are written out
    std::shared_ptr<Meaning> meaning = std::make_shared<Meaning>();
    InputReach reach;
  };

  void pair_cosines_with_sines();
  InputTraits float_traits(const Input& input, InputTraits traits) const;
  InputTraits integer_traits(const Input& input, InputTraits traits, const NewLengths& lengths) const;
  Interval domain_of(const Input& input) const;

  std::vector<Input> inputs_;
  ValueRange range_;
  bool is_hinted_;  // no op tells the domains
  bool has_dims_;
  bool may_have_unread_entries_;
};

}  // namespace opvet::explorer
