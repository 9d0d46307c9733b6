#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "base/thread_pool.hpp"
#include "cli/serve/caller.hpp"

namespace opvet {

// Questions that the pool's threads answer while the caller goes on. The answers come out in the same order.
class Backlog {
 public:
  // `answer` must not throw.
  void add(std::function<Message()> answer);
  // The answers that are ready. This thread works too, until at most `most_left` questions remain.
  std::vector<Message> take_answers(std::size_t most_left);

 private:
  struct Question {
    std::function<Message()> find_answer;  // empty once a thread has taken it
    std::optional<Message> answer;
  };

  // False if all are taken.
  bool answer_next();

  std::mutex mutex_;
  std::deque<Question> questions_;
  std::optional<HelperGroup> helpers_;  // last, so that they end before the rest
};

}  // namespace opvet
