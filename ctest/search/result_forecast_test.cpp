#include "explore/search/result_forecast.hpp"

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace opvet::explorer {
namespace {

TensorTypes operands(DType dtype, Index m, Index k, Index n) { return {{dtype, {m, k}}, {dtype, {k, n}}}; }

// A product, and a count of its rows' entries in four bins.
TensorTypes results(DType dtype, Index m, Index n) { return {{dtype, {m, n}}, {DType::int64, {m, 4}}}; }

TEST(ResultForecast, FollowsLengthsAndDtypesOnceEqualOnesHaveParted) {
  ResultForecast forecast;
  EXPECT_FALSE(forecast.guess(operands(DType::float32, 4, 4, 4)));
  forecast.learn(operands(DType::float32, 4, 4, 4), results(DType::float32, 4, 4));
  forecast.learn(operands(DType::float32, 2, 3, 5), results(DType::float32, 2, 5));
  Random random(0);
  for (int trial = 0; trial < 20; ++trial) {
    const Index m = random.integer(0, 99);
    const Index n = random.integer(0, 99);
    EXPECT_EQ(forecast.guess(operands(DType::float16, m, 7, n)), results(DType::float16, m, n));
  }
}

TEST(ResultForecast, GuessesNothingForOtherRanksOrAfterALengthThatFollowsNoInput) {
  ResultForecast forecast;
  forecast.learn({{DType::float32, {6}}}, {{DType::float32, {12}}});
  EXPECT_FALSE(forecast.guess({{DType::float32, {6, 1}}}));
  forecast.learn({{DType::float32, {5}}}, {{DType::float32, {10}}});
  EXPECT_FALSE(forecast.guess({{DType::float32, {6}}}));
}

TEST(ResultForecast, LearnsEachSetOfRanksByItself) {
  ResultForecast forecast;
  forecast.learn({{DType::float32, {6}}}, {{DType::float32, {}}});
  forecast.learn({{DType::float32, {2, 3}}}, {{DType::float32, {2}}});
  EXPECT_EQ(forecast.guess({{DType::float32, {9}}}), (TensorTypes{{DType::float32, {}}}));
  EXPECT_EQ(forecast.guess({{DType::float32, {5, 8}}}), (TensorTypes{{DType::float32, {5}}}));
}

}  // namespace
}  // namespace opvet::explorer
