#include "base/thread_pool.hpp"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

namespace opvet {
namespace {

using namespace std::chrono_literals;

class Threads : public testing::Test {
 protected:
  void TearDown() override { set_thread_limit(core_count()); }

  // Works until `wanted` threads have been at work together, or for `patience`.
  void work(int wanted, std::chrono::milliseconds patience) {
    const auto end = std::chrono::steady_clock::now() + patience;
    const int now = ++working_;
    for (int seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
    }
    while (most < wanted && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(100us);
    --working_;
  }

  std::atomic<int> most = 0;

 private:
  std::atomic<int> working_ = 0;
};

TEST_F(Threads, NestedLoopsNeverPassTheLimit) {
  for (const int limit : {5, 1, 3}) {
    set_thread_limit(limit);
    most = 0;
    std::array<std::atomic<int>, 48> calls{};
    parallel_for(6, 100, [&](std::size_t outer) {
      parallel_for(8, 100, [&](std::size_t inner) {
        work(limit + 1, 1ms);
        ++calls.at(outer * 8 + inner);
      });
    });
    EXPECT_LE(most, limit);
    for (const std::atomic<int>& count : calls) EXPECT_EQ(count, 1);
  }
}

TEST_F(Threads, TheLastLongTaskGetsEveryThread) {
  set_thread_limit(3);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> is_taken = false;
  // A helper gets the inner loop, so the caller must join it while it waits.
  parallel_for(2, 2, [&](std::size_t) {
    while (std::this_thread::get_id() == caller && !is_taken) std::this_thread::sleep_for(100us);
    if (std::this_thread::get_id() != caller && !is_taken.exchange(true)) {
      parallel_for(3, 3, [&](std::size_t) { work(3, 10s); });
    }
  });
  EXPECT_EQ(most, 3);
}

TEST_F(Threads, TheErrorOfTheLowestNumberIsThrown) {
  set_thread_limit(4);
  for (int round = 0; round < 50; ++round) {
    try {
      parallel_for(100, 4, [](std::size_t number) {
        if (number >= 7) throw std::runtime_error(std::to_string(number));
      });
      ADD_FAILURE() << "nothing was thrown";
    } catch (const std::runtime_error& error) {
      EXPECT_STREQ(error.what(), "7");
    }
  }
}

}  // namespace
}  // namespace opvet
