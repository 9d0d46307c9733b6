#include "cli/serve/backlog.hpp"

#include <algorithm>
#include <utility>

namespace opvet {

void Backlog::add(std::function<Message()> answer) {
  {
    const std::scoped_lock lock(mutex_);
    questions_.push_back({std::move(answer)});
  }
  if (!helpers_) helpers_.emplace();
  helpers_->offer([this] { answer_next(); });
}

std::vector<Message> Backlog::take_answers(std::size_t most_left) {
  std::vector<Message> answers;
  while (true) {
    {
      const std::scoped_lock lock(mutex_);
      for (; !questions_.empty() && questions_.front().answer; questions_.pop_front())
        answers.push_back(std::move(questions_.front().answer).value_or(Message()));
      if (questions_.size() <= most_left) return answers;
    }
    if (!answer_next()) helpers_.reset();  // it waits for them, and helps with their tiles
  }
}

bool Backlog::answer_next() {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(questions_, [](const Question& one) { return one.find_answer != nullptr; });
  if (found == questions_.end()) return false;
  Question& question = *found;  // a deque leaves it in its place
  const std::function<Message()> find_answer = std::exchange(question.find_answer, nullptr);
  lock.unlock();
  Message answer = find_answer();
  lock.lock();
  question.answer = std::move(answer);
  return true;
}

}  // namespace opvet
