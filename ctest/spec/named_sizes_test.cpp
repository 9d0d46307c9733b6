#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/random.hpp"
#include "spec/contract.hpp"
#include "spec/named_sizes.hpp"

namespace opvet {
namespace {

TEST(NamedSizes, ExpressionsHaveTheUsualPrecedence) {
  Random random(0);
  for (int draw = 0; draw < 100; ++draw) {
    const Index a = random.integer(1, 99);
    const Index b = random.integer(1, 99);
    const Sizes sizes{{"A", a}, {"B_2", b}};
    EXPECT_EQ(evaluate_size("A+B_2*3 - 1-1", sizes), a + b * 3 - 2);
    EXPECT_EQ(evaluate_size(" (A + B_2) * A*4 / 2/A", sizes), (a + b) * 2);
    EXPECT_EQ(evaluate_size("-A*-2", sizes), 2 * a);
  }
  EXPECT_THAT(names_in_size("2*(A+B_2)/16"), testing::ElementsAre("A", "B_2"));
}

TEST(NamedSizes, AFaultyExpressionIsRefused) {
  for (const char* text :
       {"", "A+", "(A", "A)", "A/0", "A/2", "C", "A%2", "99999999999999999999", "4611686018427387904*A"})
    EXPECT_THROW(evaluate_size(text, {{"A", 3}}), SizeError) << text;
  EXPECT_THROW(evaluate_size(std::string(100'000, '('), {}), SizeError);
}

TEST(SizePromise, TheNearestLengthIsTheNextAllowedOrElseTheLargest) {
  Random random(0);
  for (int draw = 0; draw < 300; ++draw) {
    const SizePromise promise{
        .min = random.integer(0, 20), .max = random.integer(0, 60), .multiple_of = random.integer(1, 9)};
    const Index length = random.integer(0, 70);
    std::optional<Index> expected;
    for (Index one = promise.min; one <= promise.max; ++one) {
      if (one % promise.multiple_of == 0 && expected.value_or(-1) < length) expected = one;
    }
    EXPECT_EQ(promise.nearest(length), expected) << draw;
  }
}

}  // namespace
}  // namespace opvet
