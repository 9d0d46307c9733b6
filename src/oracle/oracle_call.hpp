#pragma once

#include <algorithm>
#include <bitset>
#include <span>
#include <vector>

#include "graph/op.hpp"
#include "oracle/decision.hpp"
#include "oracle/noise.hpp"
#include "rounding/rounding_model.hpp"

// What an op's oracle sees. Real is double, or long double where the graph holds a float64.
namespace opvet {

enum class Pass : std::uint8_t {
  value,   // only the values are wanted
  exact,   // the values, and the size of their rounding errors
  sample,  // one Monte-Carlo sample, with those errors added
  // These have no noise. Each changes some entries, to see which results depend on them.
  ties,         // shares at a kink or a tie
  no_slopes,    // derivatives that differences cannot judge, such as those that a floor replaced
  conventions,  // values on which frameworks disagree in good faith become NaN
  choices,      // indices that may name any of very many entries become NaN
  outcome,      // open decisions go another way that rounding allows
  rounded,      // each value that may be stored in a half type is rounded to it
  exactness,    // each entry that some step on its way may round becomes NaN
};

// By input. The ops that read one have only a few.
using InputFlags = std::bitset<8>;

template <class Real>
struct OracleCall {
  using Number = Real;

  const Signature& signature;
  const std::vector<Shape>& shapes;  // of the outputs
  Pass pass;
  Arithmetic arithmetic;
  bool is_read_later;  // by another node
  Noise& noise;

  std::vector<std::span<const Real>> in;  // packed; empty where absent. Integers and booleans are Reals too
  std::vector<std::span<Real>> out;       // zeros at first
  // In a sample, the values of the exact pass.
  std::vector<std::span<const Real>> exact_in;
  std::vector<std::span<const Real>> exact_out;

  std::span<std::vector<Real>* const> amplitudes;  // by output
  // An op whose errors arise inside it keeps their sizes here in the exact pass, and adds them itself in each sample.
  std::vector<Real>& inner_amplitude;
  Decision<Real>* decision = nullptr;  // where the op decides
  bool has_neglected_errors = false;
  InputFlags positive_inputs;  // see positive_values
  // The exact pass may fill this, for an error of the first output that has a direction. Each sample adds it with one
  // sign, to all entries and in all nodes.
  std::vector<Real>* bias = nullptr;
  std::optional<DType> stored_in;  // the exact pass sets it where its noise stands for a rounding to this type

  // Whether to work out the errors of the compute type now.
  bool wants_errors() {
    has_neglected_errors = arithmetic.is_negligible;
    return pass == Pass::exact && !arithmetic.is_negligible;
  }

  // The exact pass may fill this, with one number for each entry. Each sample then adds amplitude·ξ to the output.
  // NaN makes an entry undecided, and is the only amplitude other than 0 that an integer or a boolean may have.
  std::vector<Real>& amplitude(std::size_t output = 0) const { return *amplitudes[output]; }

  const Attrs& attrs() const { return signature.attrs; }
  const Shape& shape(std::size_t input) const { return signature.shape(input); }
  bool has_exact_inputs() const {
    const auto data = [](std::span<const Real> entries) { return entries.data(); };
    return pass == Pass::sample && std::ranges::equal(in, exact_in, {}, data, data);
  }
};

// From a generic lambda without captures that takes an OracleCall.
template <class Lambda>
Op::Oracle oracle_of(Lambda /*lambda*/) {
  return {[](OracleCall<double>& call) { Lambda()(call); }, [](OracleCall<long double>& call) { Lambda()(call); }};
}

}  // namespace opvet
