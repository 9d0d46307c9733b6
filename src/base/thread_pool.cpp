#include "base/thread_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace opvet {
namespace {

thread_local const HelperGroup* group_being_helped = nullptr;

}  // namespace

class ThreadPool {
 public:
  static ThreadPool& instance() {
    static ThreadPool pool;
    return pool;
  }

  int limit() const { return limit_; }
  void set_limit(int threads) { limit_ = threads; }

  void offer(HelperGroup& group, std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    // Threads start when they are first needed.
    if (std::ssize(threads_) <= busy_ + std::ssize(offers_) && std::ssize(threads_) + 1 < limit_) {
      try {
        threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
      } catch (const std::system_error&) {
        return;  // the system has no more threads, and the caller does the work itself
      }
    }
    offers_.push_back({&group, std::move(task)});
    changed_.notify_all();
  }

  // While it waits, the thread helps its own helpers. Any other task might wait for a worker that this thread holds.
  void finish(HelperGroup& group) {
    std::unique_lock lock(mutex_);
    offers_.remove_if([&](const Offer& offer) { return offer.group == &group; });
    while (group.running_ > 0) {
      const auto found = std::ranges::find_if(offers_, [&](const Offer& offer) { return lies_within(offer, group); });
      if (found == offers_.end()) {
        changed_.wait(lock);
      } else {
        run(found, lock);
      }
    }
  }

 private:
  struct Offer {
    HelperGroup* group;
    std::function<void()> task;
  };

  static bool lies_within(const Offer& offer, const HelperGroup& outer) {
    const HelperGroup* group = offer.group;
    while (group != nullptr && group != &outer) group = group->parent_;
    return group != nullptr;
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !offers_.empty() && busy_ + 1 < limit_; })) {
      ++busy_;
      run(offers_.begin(), lock);
      --busy_;
    }
  }

  void run(std::list<Offer>::iterator place, std::unique_lock<std::mutex>& lock) {
    const Offer offer = std::move(*place);
    offers_.erase(place);
    ++offer.group->running_;
    lock.unlock();
    const HelperGroup* outer = std::exchange(group_being_helped, offer.group);
    offer.task();
    group_being_helped = outer;
    lock.lock();
    --offer.group->running_;
    changed_.notify_all();
  }

  std::atomic<int> limit_ = core_count();
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Offer> offers_;
  int busy_ = 0;                       // of `threads_`
  std::vector<std::jthread> threads_;  // last, so that they end before the rest
};

int core_count() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  return std::max(CPU_COUNT(&cores), 1);
}

void set_thread_limit(int threads) { ThreadPool::instance().set_limit(threads); }
int thread_limit() { return ThreadPool::instance().limit(); }

HelperGroup::HelperGroup() : parent_(group_being_helped) {}
HelperGroup::~HelperGroup() { ThreadPool::instance().finish(*this); }
void HelperGroup::offer(std::function<void()> task) { ThreadPool::instance().offer(*this, std::move(task)); }

void parallel_for(std::size_t count, std::size_t most_threads, const std::function<void(std::size_t)>& work,
                  const std::function<bool()>& must_stop) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> errors(count);
  const auto serve = [&] {
    for (std::size_t number = next++; number < count && !(must_stop && must_stop()); number = next++) {
      try {
        work(number);
      } catch (...) {
        errors[number] = std::current_exception();
        next = count;
      }
    }
  };
  if (const std::size_t threads = std::min({count, most_threads, static_cast<std::size_t>(thread_limit())});
      threads > 1) {
    HelperGroup helpers;
    for (std::size_t helper = 1; helper < threads; ++helper) helpers.offer(serve);
    serve();
  } else {
    serve();
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace opvet
