#include "spec/named_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace opvet {
namespace {

// It bounds the depth of the parser's recursion.
constexpr std::size_t kLongestExpression = 1000;

bool is_in_word(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return std::isalnum(byte) != 0 || letter == '_' || byte >= 0x80;
}

bool is_number_word(std::string_view word) { return std::isdigit(static_cast<unsigned char>(word[0])) != 0; }

class SizeParser {
 public:
  SizeParser(std::string_view text, const Sizes& sizes) : text_(text), rest_(text), sizes_(sizes) {}

  Index whole() {
    if (text_.size() > kLongestExpression) throw SizeError("this expression is too long");
    const Index value = sum();
    if (skip_spaces(); !rest_.empty()) fail("expected +, -, * or /");
    return value;
  }

 private:
  [[noreturn]] void fail(std::string_view what) const {
    throw SizeError(
        fmt::format("in {:?}, {} {}", text_, what, rest_.empty() ? "at the end" : fmt::format("before {:?}", rest_)));
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }

  bool take(char sign) {
    skip_spaces();
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void require_no_overflow(bool overflows) const {
    if (overflows) throw SizeError(fmt::format("{:?} is too large", text_));
  }

  Index sum() {
    for (Index value = product();;) {
      if (take('+')) {
        require_no_overflow(__builtin_add_overflow(value, product(), &value));
      } else if (take('-')) {
        require_no_overflow(__builtin_sub_overflow(value, product(), &value));
      } else {
        return value;
      }
    }
  }

  Index product() {
    for (Index value = factor();;) {
      if (take('*')) {
        require_no_overflow(__builtin_mul_overflow(value, factor(), &value));
      } else if (take('/')) {
        const Index divisor = factor();
        if (divisor <= 0 || value % divisor != 0)
          throw SizeError(fmt::format("in {:?}, {} is no multiple of {}", text_, value, divisor));
        value /= divisor;
      } else {
        return value;
      }
    }
  }

  Index factor() {
    Index value = 0;
    if (take('-')) {
      require_no_overflow(__builtin_sub_overflow(0, factor(), &value));
      return value;
    }
    if (take('(')) {
      value = sum();
      if (!take(')')) fail("expected a closing bracket");
      return value;
    }
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_word));
    if (word.empty()) fail("expected a name or a number");
    if (is_number_word(word)) {
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
      require_no_overflow(error != std::errc());
      rest_.remove_prefix(end - word.data());
      return value;
    }
    const auto found = sizes_.find(word);
    if (found == sizes_.end()) throw SizeError(fmt::format("{:?} is no name of dims", word), std::string(word));
    rest_.remove_prefix(word.size());
    return found->second;
  }

  std::string_view text_;
  std::string_view rest_;
  const Sizes& sizes_;
};

}  // namespace

Index evaluate_size(std::string_view expression, const Sizes& sizes) { return SizeParser(expression, sizes).whole(); }

std::vector<std::string> names_in_size(std::string_view expression) {
  std::vector<std::string> names;
  for (const auto* start = expression.begin(); start != expression.end();) {
    const std::string_view word(start, std::find_if_not(start, expression.end(), is_in_word));
    if (!word.empty() && !is_number_word(word)) names.emplace_back(word);
    start += std::max<std::size_t>(word.size(), 1);
  }
  return names;
}

Sizes NamedSizes::own_sizes() const {
  Sizes sizes;
  for (const Dim& dim : dims) sizes[dim.name] = dim.size;
  return sizes;
}

}  // namespace opvet
