#pragma once

#include <memory>

#include "explore/subjects/broadcast_input.hpp"
#include "explore/subjects/reference.hpp"
#include "explore/subjects/scalar_hint.hpp"
#include "explore/values/profile.hpp"
#include "spec/build/case_builder.hpp"

namespace opvet::explorer {

class ExploredCase;

// A case as far as its shapes and attributes.
struct CaseOutline {
  CaseBuilder builder;              // with every check that may run
  std::vector<InputTraits> traits;  // one for each input
};

// What the user asks of all the cases of a subject.
struct Steering {
  Contract contract;
  std::vector<std::string> checks;   // empty for all
  std::optional<Index> max_entries;  // of a case's inputs
  std::vector<ScalarHint> hints;
  std::string stream_name;  // seeds the cases in place of their names, where it is not empty
  bool has_far_layout = false;
  bool varies_scalars = true;
};

// A baseline costs at most so much times the product of a case's lengths, where the case has these attributes.
struct LinearCost {
  double per_product = 0;
  std::vector<Attrs::Item> attrs;
};

// What is explored: an op of the catalogue, or a case of the user's.
class Subject {
 public:
  virtual ~Subject() = default;

  // Throws OpError or InputError for choices that make no valid case.
  virtual CaseOutline outline(Chooser& chooser, DType dtype) const = 0;
  // The sizes and attributes of the user's case, which are known to be valid. Without them, any are.
  virtual Settings own_sizes() const { return {}; }
  // The greatest length of each size that the user has bounded.
  virtual Settings declared_bounds() const { return {}; }
  // Tries the reference, to find the sizes, attributes and values that it takes. It comes once `dtypes` is final.
  virtual void learn_what_varies() {}
  // The other sizes that have the same length in the user's case.
  virtual std::vector<ChoiceKey> once_equal_to(const ChoiceKey& /*size*/) const { return {}; }
  // Whether the user's own case keeps to these promises.
  virtual bool is_inside(const Contract& /*contract*/) const { return true; }
  // Why the baseline does not take a variant; nothing if it does, or if there is no baseline.
  virtual std::optional<std::string> refusal_of_baseline(const ExploredCase& /*variant*/,
                                                         const Case& /*realised*/) const {
    return std::nullopt;
  }
  // Why a variant that failed is no case of the op; nothing if it is one. The device is the one whose kernel raised.
  virtual std::optional<std::string> refusal_of(const ExploredCase& /*variant*/, const Case& /*realised*/,
                                                std::optional<std::size_t> /*raising_device*/) const {
    return std::nullopt;
  }

  const std::string& stream_name() const { return steering.stream_name.empty() ? name : steering.stream_name; }

  std::string suite;
  std::string name;
  std::string op;
  std::filesystem::path spec;  // empty for the catalogue
  std::vector<DType> dtypes;
  std::optional<DType> given_dtype;
  std::optional<DType> only_dtype;  // where no input's dtype varies: the one that reports show
  Steering steering;
  std::vector<InputRecipe> given_inputs;  // empty for the catalogue
  std::unique_ptr<Reference> reference;   // null for the catalogue
  std::vector<std::string> remarks;       // for the summary: how its cases vary
  std::vector<std::string> unreached;     // what none of them has
  std::optional<LinearCost> linear_cost;
  // Other forms of the user's call, which only the search tries.
  std::vector<BroadcastInput> broadcasts;
  std::vector<Settings> stand_ins;
};

std::unique_ptr<Subject> catalogue_subject(const Op& op, Steering steering);
// `inputs` are the case's own.
std::unique_ptr<Subject> given_subject(const Case& given, const Tensors& inputs, Steering steering,
                                       std::unique_ptr<Reference> reference);

// The checks that apply to a graph of catalogue ops and the user's own.
Checks all_checks(const Graph& graph);

// Where the contract lists the values of attributes, one of each, for those among `names`.
Attrs promised_attrs(const Contract& contract, const std::vector<std::string>& names, Chooser& chooser);

// The family choice by which a real attribute is zero.
inline const std::string kZeroAttribute = "zero attribute";

}  // namespace opvet::explorer
