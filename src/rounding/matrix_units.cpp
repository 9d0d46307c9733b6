#include "rounding/matrix_units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace opvet {
namespace {

constexpr int kFloat32Bits = 23;
// A unit that keeps fewer bits is of use only if the kernel moves its sum to float32 after so many terms, as cuBLAS
// does.
constexpr Index kLongestShortRun = 128;
// Cuts of terms with random signs cancel, but for up to so many times the root of their number.
constexpr double kSpreadOfCuts = 3;

struct Generation {
  std::optional<MatrixUnit> tf32;
  std::optional<MatrixUnit> half;
  std::optional<MatrixUnit> float8;
};

// In the order of MatrixUnits.
const std::array<Generation, kMatrixUnitsNames.size()> kGenerations{{
    {},
    {.half = {{4, 23}}},
    {.tf32 = {{4, 24}}, .half = {{8, 24}}},
    {.tf32 = {{4, 24}}, .half = {{8, 24}}, .float8 = {{16, 13, 13}}},
    {.tf32 = {{8, 25}}, .half = {{16, 25}}, .float8 = {{32, 13, 13}}},
    {.tf32 = {{8, 25}}, .half = {{16, 25}}, .float8 = {{32, 25}}},
    {.half = {{4, 0}}},
    {.tf32 = {{4, 24}}, .half = {{8, 24}}, .float8 = {{16, 24}}},
}};

struct Architecture {
  int number;
  MatrixUnits units;
};

// By compute capability. GPUs before Volta have no matrix units.
constexpr std::array<Architecture, 9> kNvidia{{{70, MatrixUnits::volta},
                                               {72, MatrixUnits::volta},
                                               {80, MatrixUnits::ampere},
                                               {86, MatrixUnits::ampere},
                                               {87, MatrixUnits::ampere},
                                               {89, MatrixUnits::ada},
                                               {90, MatrixUnits::hopper},
                                               {100, MatrixUnits::blackwell},
                                               {103, MatrixUnits::blackwell}}};
// AMD's numbers are hexadecimal.
constexpr std::array<Architecture, 4> kAmd{{{0x90a, MatrixUnits::cdna2},
                                            {0x940, MatrixUnits::cdna3},
                                            {0x941, MatrixUnits::cdna3},
                                            {0x942, MatrixUnits::cdna3}}};

double run_length(const MatrixUnit& unit, Index terms) {
  return static_cast<double>(unit.kept_bits < kFloat32Bits ? std::min(terms, kLongestShortRun) : terms);
}

double last_aligned_bit(const MatrixUnit& unit) {
  return unit.aligned_bits == 0 ? 0 : std::ldexp(1, -unit.aligned_bits);
}

}  // namespace

double MatrixUnit::one_sided_cuts(Index terms, double excess_of_signs) const {
  return last_aligned_bit(*this) * run_length(*this, terms) * excess_of_signs /
         static_cast<double>(std::max<Index>(terms, 1));
}

double MatrixUnit::random_cuts(Index terms) const {
  return last_aligned_bit(*this) * kSpreadOfCuts * std::sqrt(run_length(*this, terms));
}

double MatrixUnit::cuts_of_sums(Index terms) const {
  return aligned_bits == 0 ? 0
                           : std::ldexp(std::ceil(run_length(*this, terms) / static_cast<double>(block)), -kept_bits);
}

std::optional<MatrixUnit> matrix_unit(MatrixUnits units, DType operands) {
  const Generation& generation = kGenerations.at(static_cast<std::size_t>(units));
  if (operands == DType::float32) return generation.tf32;
  if (is_minifloat(operands)) return generation.float8 ? generation.float8 : generation.half;
  std::optional<MatrixUnit> unit = generation.half;
  if (unit && units == MatrixUnits::cdna2) unit->flushed_below = least_normal(operands);
  return unit;
}

GpuMatch units_of_architecture(std::string_view architecture) {
  if (architecture.empty()) return {};
  const bool is_amd = architecture.starts_with("gfx");
  if (!is_amd && !architecture.starts_with("sm_")) return {.is_known = false};
  int number = 0;
  const std::string_view digits = architecture.substr(3);
  std::from_chars(digits.data(), digits.data() + digits.size(), number, is_amd ? 16 : 10);
  if (!is_amd && number < kNvidia.front().number) return {};
  const auto distance = [number](const Architecture& known) { return std::abs(known.number - number); };
  const Architecture nearest = is_amd ? std::ranges::min(kAmd, {}, distance) : std::ranges::min(kNvidia, {}, distance);
  return {nearest.units, nearest.number == number};
}

}  // namespace opvet
