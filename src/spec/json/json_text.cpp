#include "spec/json/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "spec/json/limits.hpp"

namespace opvet {
namespace {

std::string line_at(std::string_view text, std::size_t offset) {
  return fmt::format("line {}", 1 + std::ranges::count(text.substr(0, offset), '\n'));
}

std::string_view word_at(std::string_view text, std::size_t offset) {
  const auto is_letter = [&](std::size_t i) { return std::isalpha(static_cast<unsigned char>(text[i])) != 0; };
  std::size_t start = offset;
  while (start > 0 && is_letter(start - 1)) --start;
  while (offset < text.size() && is_letter(offset)) ++offset;
  return text.substr(start, offset - start);
}

// The parser's own words, less its prefix and its copy of the text.
std::string parser_reason(std::string message) {
  if (const std::size_t start = message.find("; last read"); start != std::string::npos) message.resize(start);
  const std::size_t dash = message.find(" - ");
  return message.substr(dash == std::string::npos ? message.find(' ') + 1 : dash + 3, 200);
}

// `offset` is that of the last byte read.
SpecFault syntax_fault(std::string_view text, std::size_t offset, const std::string& message) {
  std::string reason = parser_reason(message);
  const std::size_t comma = text.find_last_of(",:", offset);
  if ((reason.starts_with("unexpected '}'; expected string") || reason.starts_with("unexpected ']'; expected '['")) &&
      comma != std::string_view::npos && text[comma] == ',') {
    return {line_at(text, comma),
            fmt::format("JSON allows no trailing comma before the '{}' on {}", text[offset], line_at(text, offset))};
  }
  const std::string_view word = word_at(text, offset);
  const std::string_view rest = text.substr(offset);
  if (reason.find("UTF-8") != std::string::npos) {
    reason = "the text is not UTF-8; save the file as UTF-8";
  } else if (reason.starts_with("invalid string")) {
    // The hints below are for text outside strings.
  } else if (word == "NaN" || word == "nan" || word == "Infinity" || word == "inf") {
    reason = fmt::format(R"(JSON has no bare {}; write "nan", "inf" or "-inf", in quotes)", word);
  } else if (word == "True" || word == "False" || word == "None") {
    reason = fmt::format("JSON has no {}; write true, false or null", word);
  } else if (rest.starts_with('\'') || rest.starts_with("“") || rest.starts_with("”")) {
    reason = "JSON strings take straight double quotes";
  } else if (reason.starts_with("invalid literal")) {
    reason = fmt::format("{:?} is not JSON", word.empty() ? rest.substr(0, std::min(rest.find_first_of("\r\n"), 20UL))
                                                          : word.substr(0, 60));
  } else if (reason.starts_with("unexpected end of input")) {
    reason = "the file ends before its JSON does";
  }
  return {line_at(text, offset), reason};
}

// Builds the value from the parser's events. The library's own builder keeps the last of repeated keys.
class StrictBuilder final : public SpecJson::json_sax_t {
 public:
  explicit StrictBuilder(std::string_view text) : text_(text), open_(1) {}
  SpecJson take() { return std::move(open_[0].items.at(0)); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  // Only numbers with a minus sign come here, so a zero was "-0".
  bool number_integer(std::int64_t value) override { return value == 0 ? add(-0.0) : add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool end_array() override { return add(std::move(close().items)); }

  bool key(std::string& name) override {
    std::vector<std::string>& keys = open_.back().keys;
    const bool repeated = std::ranges::find(keys, name) != keys.end();
    keys.push_back(name);
    if (repeated) throw SpecFault(pointer(), fmt::format("duplicate key {:?}; an object has each key once", name));
    if (keys.size() > kMostKeys) throw SpecFault(pointer(), fmt::format("the limit is {} keys an object", kMostKeys));
    return true;
  }

  bool end_object() override {
    Open done = close();
    SpecJson::object_t object;
    object.reserve(done.keys.size());
    for (std::size_t i = 0; i < done.keys.size(); ++i) {
      object.emplace_back(std::move(done.keys[i]), std::move(done.items[i]));
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t read, const std::string& /*token*/, const SpecJson::exception& error) override {
    throw syntax_fault(text_, std::clamp<std::size_t>(read, 1, text_.size()) - 1, error.what());
  }

 private:
  struct Open {
    std::vector<std::string> keys;  // none in a list
    SpecJson::array_t items;
  };

  bool add(SpecJson value) {
    open_.back().items.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kMostNesting) {
      throw SpecFault(pointer(), fmt::format("nested too deeply; the limit on nesting is {} levels", kMostNesting));
    }
    open_.emplace_back();
    return true;
  }

  Open close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    return done;
  }

  std::string pointer() const {
    std::string pointer;
    for (const Open& level : std::span(open_).subspan(1)) {
      pointer = pointer_below(pointer, level.keys.empty() ? std::to_string(level.items.size()) : level.keys.back());
    }
    return pointer;
  }

  std::string_view text_;
  std::vector<Open> open_;  // the first holds the whole value
};

}  // namespace

SpecJson parse_spec_json(std::string_view text) {
  if (text.size() > kMostSpecBytes) {
    throw SpecFault(
        "", fmt::format(R"(the limit on a spec is {} MiB; move large "values" to a "file")", kMostSpecBytes >> 20));
  }
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) throw SpecFault("", "the file is empty");
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || text.find('\0') < 2) {
    throw SpecFault("", "the text is UTF-16 or UTF-32; save the file as UTF-8");
  }
  // The parser would take a NUL for the end.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    throw SpecFault(line_at(text, nul), "a NUL byte: a spec is JSON text, and this file is not text");
  }
  StrictBuilder builder(text);
  SpecJson::sax_parse(text, &builder, SpecJson::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return builder.take();
}

bool is_other_json(std::istream& stream) {
  std::set<std::string> outer;
  const auto has = [&](const char* a, const char* b) { return outer.contains(a) && outer.contains(b); };
  const auto is_own = [&] {
    return has("summary", "results") || has("$schema", "definitions") || outer.contains("opvet_manifest") ||
           outer.contains("weight_map");
  };
  // Keeps nothing, and ends the text once the outermost keys tell what it is.
  const auto watch = [&](int depth, SpecJson::parse_event_t event, const SpecJson& value) {
    if (depth == 1 && event == SpecJson::parse_event_t::key) outer.insert(value.get<std::string>());
    if (outer.contains("cases") || is_own()) stream.seekg(0, std::ios::end);
    return depth == 0;
  };
  std::ignore = SpecJson::parse(stream, watch, /*allow_exceptions=*/false);
  return is_own();
}

}  // namespace opvet
