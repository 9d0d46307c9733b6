#include "explore/search/lengths.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace opvet::explorer {
namespace {

// No case of the search has more entries.
constexpr double kLongest = 0x1p22;
// Head sizes and widths of real models that are no power of two, and so have paths and remainders of their own.
constexpr std::array<Index, 16> kUnevenWidths{40,  48,  72,  80,  96,   112,  160,  192,
                                              320, 384, 576, 768, 1152, 1280, 1536, 3584};

}  // namespace

bool is_length(double number) { return number >= 1 && number <= kLongest && number == std::floor(number); }

Index length_near(Index length, Random& random) {
  const std::array near{length,
                        length,
                        length,
                        length + 1,
                        length + 1,
                        length - 1,
                        2 * length,
                        2 * length + 1,
                        length + random.integer(1, length),
                        length * random.integer(2, 4) + random.integer(0, 3)};
  return std::max<Index>(near.at(random.integer(0, near.size() - 1)), 1);
}

Index drawn_length(const LengthSources& sources, Random& random) {
  const Index power = Index{8} << random.integer(0, 7);
  const Index of_code = is_length(sources.of_code) ? static_cast<Index>(sources.of_code) : power;
  const std::array lengths{
      Index{sources.may_be_zero && random.integer(0, 1) == 0 ? 0 : 1},
      random.integer(2, 4),
      random.integer(2, 9),
      random.integer(2, 9),
      random.integer(10, 70),
      random.integer(70, 600),
      8 * random.integer(1, 16),
      length_near(power, random),
      length_near(of_code, random),
      length_near(of_code, random),
      length_near(std::max<Index>(sources.own, 1), random),
      length_near(std::max<Index>(sources.other, 1), random),
      kUnevenWidths.at(random.integer(0, kUnevenWidths.size() - 1)),
  };
  return lengths.at(random.integer(0, lengths.size() - 1));
}

Index long_length(Index most, const std::vector<std::vector<double>>& numbers, Random& random) {
  most = std::max<Index>(most, 8);
  std::vector<Index> limits;
  for (const std::vector<double>& line : numbers) {
    for (const double number : line) {
      const auto length = static_cast<Index>(is_length(number) ? number : 0);
      if (length > most / 64 && length <= most) limits.push_back(length);
    }
  }
  if (!limits.empty() && random.integer(0, 2) == 0)
    return length_near(limits[random.integer(0, std::ssize(limits) - 1)], random);
  const auto power =
      static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(most)) >> std::max<Index>(random.integer(-3, 3), 0));
  const std::array lengths{power, power + 1, power + random.integer(2, power / 4 + 2), power + power / 4};
  return lengths.at(random.integer(0, lengths.size() - 1));
}

}  // namespace opvet::explorer
