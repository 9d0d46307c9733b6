#include "judge/verdict/tally.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace opvet {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Fault = std::function<double(const Shape& index, double expected)>;

CheckResult tally_of(const Shape& shape, const Fault& fault) {
  std::vector<double> actual, expected;
  for (Index flat = 0; flat < count_of(shape); ++flat) {
    expected.push_back(2 + std::sin(flat));
    actual.push_back(fault(unravel(flat, shape), expected.back()));
  }
  Tally tally(shape);
  tally.add(actual, expected, std::vector(actual.size(), 1e-6));
  return tally.result();
}

// Errors that fit no factor or offset.
std::string message_where(const Shape& shape, const std::function<bool(const Shape&)>& is_wrong) {
  return tally_of(shape, [&](const Shape& at, double value) { return is_wrong(at) ? value * value + 1 : value; })
      .message;
}

TEST(ErrorRatio, NoSpecialValuePassesByAccident) {
  EXPECT_EQ(error_ratio(1.5, 1, 0.25), 2);
  EXPECT_EQ(error_ratio(kNan, kNan, 0), 0);
  EXPECT_EQ(error_ratio(kInf, kInf, kNan), 0);
  EXPECT_EQ(error_ratio(0.0, -0.0, 0), 0);
  EXPECT_EQ(error_ratio(kNan, 1, kInf), 0);
  for (const double wrong : {kNan, kInf, -kInf}) {
    EXPECT_EQ(error_ratio(wrong, 1, 1e300), kInf);
    EXPECT_EQ(error_ratio(1, wrong, 1e300), kInf);
  }
  EXPECT_EQ(error_ratio(kInf, -kInf, 1), kInf);
  for (const double allowed : {0.0, -0.0, -5.0, kNan}) EXPECT_EQ(error_ratio(1, 2, allowed), kInf);
}

TEST(Tally, TheAllowedErrorPassesAndTheNextFails) {
  for (const double error : {0.1, std::nextafter(0.1, 1)}) {
    Tally tally({});
    tally.add(std::array{error}, std::array{0.0}, std::array{0.1});
    EXPECT_EQ(tally.result().mismatches, error > 0.1);
  }
}

TEST(Tally, RefusesTooFewOrTooManyEntries) {
  const std::array three{1.0, 2.0, 3.0};
  Tally tally({4});
  tally.add(three, three, three);
  EXPECT_THROW(tally.result(), std::logic_error);
  EXPECT_THROW(tally.add(three, three, three), std::logic_error);
  EXPECT_EQ(Tally({3, 0}).result().status, Status::passed);
}

TEST(Tally, SaysWhereMismatchesLie) {
  EXPECT_EQ(message_where({4, 513}, [](const Shape& at) { return at[1] == 512; }),
            "4 of 2,052 entries differ, all at index 512 of axis 1");
  EXPECT_EQ(message_where({64, 64}, [](const Shape& at) { return at[0] >= 48 && at[1] < 16; }),
            "256 of 4,096 entries differ, all at indices 48 to 63 of axis 0 and indices 0 to 15 of axis 1");
  EXPECT_EQ(message_where({20}, [](const Shape& at) { return at[0] % 4 == 3; }),
            "5 of 20 entries differ, all at indices 3 to 19 in steps of 4 of axis 0");
  EXPECT_EQ(message_where({3, 3}, [](const Shape& at) { return at[1] > at[0]; }),
            "3 of 9 entries differ, all above the diagonal");
  EXPECT_EQ(message_where({2, 5, 5}, [](const Shape& at) { return at[1] == at[2]; }),
            "10 of 50 entries differ, all on the diagonal");
  EXPECT_EQ(message_where({5, 7}, [](const Shape& at) { return at[0] * 7 + at[1] >= 24; }),
            "11 of 35 entries differ, the last ones in row-major order");
  EXPECT_EQ(message_where({5, 7},
                          [](const Shape& at) {
                            return at == Shape{0, 6} || at == Shape{4, 0};
                          }),
            "2 of 35 entries differ");
  EXPECT_EQ(message_where({5, 7}, [](const Shape& at) { return at == Shape{2, 2}; }), "1 of 35 entries differs");
}

TEST(Tally, SaysWhatMismatchesHaveInCommon) {
  const auto message = [](double (*fault)(double)) {
    return tally_of({3, 4}, [&](const Shape&, double value) { return fault(value); }).message;
  };
  EXPECT_EQ(message([](double) { return kNan; }), "12 of 12 entries differ; all are NaN");
  EXPECT_EQ(message([](double) { return 0.0; }), "12 of 12 entries differ; all are zero");
  EXPECT_EQ(message([](double x) { return -x; }), "12 of 12 entries differ; all have the wrong sign");
  EXPECT_EQ(message([](double x) { return x + 0.5; }), "12 of 12 entries differ; all are off by 0.5");
  EXPECT_EQ(message([](double x) { return 1.001 * x; }),
            "12 of 12 entries differ; all are 1.001 times the expected value");
}

TEST(Tally, AgreesWithAPlainLoopHoweverItIsFed) {
  std::mt19937 random(7);
  for (const Shape& shape : std::vector<Shape>{{9}, {5000}, {3000, 1}, {97, 3}, {50, 65}, {2, 7, 1031}, {3, 4, 5, 6}}) {
    const Index entries = count_of(shape), columns = shape.back(), rows = entries / columns;
    const Index map_rows = std::min<Index>(rows, 48), map_columns = std::min<Index>(columns, 64);
    std::vector<double> actual(entries), expected(entries), allowed(entries, 1);
    std::vector<float> map(map_rows * map_columns);
    std::vector<Index> histogram(kHistogramEdges.size() + 1);
    for (Index i = 0; i < entries; ++i) {
      actual[i] = std::pow(10, std::uniform_real_distribution(-5.0, 4.0)(random));
      if (i % 11 == 3) allowed[i] = kInf;
      const double ratio = actual[i] / allowed[i];
      float& cell = map[i / columns * map_rows / rows * map_columns + i % columns * map_columns / columns];
      cell = std::max(cell, static_cast<float>(ratio));
      ++histogram[std::ranges::lower_bound(kHistogramEdges, ratio) - kHistogramEdges.begin()];
    }
    Tally tally(shape);
    for (Index start = 0, size = 0; start < entries; start += size) {
      size = std::min<Index>(entries - start, random() % 1500);
      const auto piece = [&](std::span<const double> all) { return all.subspan(start, size); };
      tally.add(piece(actual), piece(expected), piece(allowed));
    }
    const CheckResult result = tally.result();
    EXPECT_EQ(result.map.ratios, map);
    EXPECT_EQ(result.histogram, histogram);
    EXPECT_EQ(result.mismatches, std::accumulate(histogram.begin() + 4, histogram.end(), Index{0}));
    EXPECT_EQ(result.undecided, std::ranges::count(allowed, kInf));

    std::vector<Index> order(entries);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](Index i) { return actual[i] / allowed[i]; });
    EXPECT_EQ(result.ratio, actual[order[0]]);
    ASSERT_EQ(std::ssize(result.worst), std::min<Index>(8, result.mismatches));
    for (std::size_t i = 0; i < result.worst.size(); ++i) EXPECT_EQ(result.worst[i].index, unravel(order[i], shape));
  }
}

}  // namespace
}  // namespace opvet
