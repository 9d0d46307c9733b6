#pragma once

#include <span>
#include <vector>

#include "graph/op.hpp"

// What an op's oracle sees. Real is double, or long double where the graph holds a float64.
namespace opvet {

enum class Pass : std::uint8_t {
  value,   // only the values are wanted
  exact,   // the values, and the size of their rounding errors
  sample,  // one Monte-Carlo sample, with those errors added
  // These have no noise. Each changes some entries, to see which results depend on them.
  ties,         // shares at a kink or a tie
  floors,       // values that a floor replaced
  conventions,  // values on which frameworks disagree in good faith become NaN
};

// The arithmetic that a right kernel may use for a node.
struct Rounding {
  double unit;     // c, the unit roundoff of the compute type
  double tiny;     // its least normal number
  double largest;  // its largest finite number
  bool tf32;       // matrix products may round their operands to 11 bits
};

// ξ = ±uniform(0.5, 1.5), by SplitMix64: samples need a great many, and no other machine needs to repeat them.
class Noise {
 public:
  explicit Noise(std::uint64_t seed) : state_(seed) {}

  double operator()() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    const double centred = static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
    return centred + __builtin_copysign(0.5, centred);
  }

 private:
  std::uint64_t state_;
};

template <class Real>
struct OracleCall {
  const Signature& signature;
  const std::vector<Shape>& shapes;  // of the outputs
  Pass pass;
  Rounding rounding;
  bool is_read_later;  // by another node
  Noise& noise;

  std::vector<std::span<const Real>> in;  // packed; empty where absent
  std::vector<std::span<Real>> out;       // zeros at first
  // In a sample, the values of the exact pass.
  std::vector<std::span<const Real>> exact_in;
  std::vector<std::span<const Real>> exact_out;

  // The exact pass may fill either. Each sample adds amplitude·ξ to the first output; NaN makes an entry undecided.
  std::vector<Real>& amplitude;
  // An op whose errors arise inside it keeps their sizes here, and adds them itself in each sample.
  std::vector<Real>& inner_amplitude;

  const Attrs& attrs() const { return signature.attrs; }
  const Shape& shape(std::size_t input) const { return signature.shape(input); }
  bool has_exact_inputs() const { return pass == Pass::sample && in[0].data() == exact_in[0].data(); }
};

// From a generic lambda without captures that takes an OracleCall.
template <class Lambda>
Op::Oracle oracle_of(Lambda /*lambda*/) {
  return {[](OracleCall<double>& call) { Lambda()(call); }, [](OracleCall<long double>& call) { Lambda()(call); }};
}

}  // namespace opvet
