#include "spec/read/read_contract.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "spec/json/json_text.hpp"
#include "spec/json/keys.hpp"
#include "spec/read/load.hpp"
#include "spec/read/read_dims.hpp"
#include "spec/read/read_graph.hpp"
#include "spec/read/read_types.hpp"

namespace opvet {
namespace {

double read_magnitude(const Field& field) {
  if (field.number() < 0) field.reject("a number that is not negative");
  return field.number();
}

std::vector<Field> some_items(const Field& list, std::string_view wanted) {
  std::vector<Field> items = list.items(wanted);
  if (items.empty()) list.fail("an empty list leaves no case");
  return items;
}

// Its key is as "x.-1".
SizePromise read_size_promise(const Field& field) {
  const std::string key = field.key();
  const std::size_t dot = key.rfind('.');
  SizePromise size{.input = key.substr(0, dot)};
  const char* end = key.data() + key.size();
  const auto parsed = std::from_chars(key.data() + dot + 1, end, size.axis);
  if (dot == std::string::npos || parsed.ec != std::errc() || parsed.ptr != end)
    field.fail(fmt::format(R"(expected an input and an axis, such as "x.-1", not {:?})", key));
  field.allow_only(keys::kSizePromise);
  if (const auto min = field.find("min")) size.min = std::max<Index>(min->integer(), 0);
  if (const auto max = field.find("max")) size.max = std::max<Index>(max->integer(), -1);
  if (const auto multiple = field.find("multiple_of")) size.multiple_of = read_multiple(*multiple);
  if (const auto values = field.find("values")) size.values = read_size_values(*values);
  if (!size.nearest(0)) field.fail("the range is impossible: no size meets all of it");
  return size;
}

std::vector<Field> members_of(const Field& owner, std::string_view key, std::string_view wanted) {
  const std::optional<Field> field = owner.find(key);
  return field ? field->members(wanted) : std::vector<Field>();
}

void read_promised_compute(const Field& field, PrecisionPromise& promise) {
  if (!field.is_object()) {
    promise.compute = read_compute(field);
    return;
  }
  for (const Field& member : field.members("an object that maps dtypes to precisions")) {
    const std::optional<DType> dtype = parse_dtype(member.key());
    if (!dtype || !is_float(*dtype)) member.fail(R"(expected a float dtype as the key, as in {"float32": "tf32"})");
    if (!promise.compute_by_dtype.emplace(*dtype, read_compute(member)).second)
      member.fail(fmt::format("{} comes twice", name_of(*dtype)));
  }
}

PrecisionPromise read_precision(const Field& field) {
  PrecisionPromise promise;
  if (const auto compute = field.find("compute")) read_promised_compute(*compute, promise);
  if (const auto parts = field.find("partial_sums")) {
    if (parts->integer() < 0) parts->reject("a number of parts that is not negative");
    promise.partial_sums = parts->integer();
  }
  return promise;
}

void read_accuracy(const Field& field, Contract& contract) {
  contract.precision = read_precision(field);
  for (const Field& op : members_of(field, "ops", R"(an object such as {"matmul": {"compute": "tf32"}})")) {
    if (!op.is_object()) op.reject(R"(an object such as {"compute": "tf32"})");
    op.allow_only(keys::kPrecision);
    contract.ops[op.key()] = read_precision(op);
  }
  if (const auto units = field.find("arithmetic"))
    contract.arithmetic = static_cast<MatrixUnits>(units->choice(kMatrixUnitsNames));
  if (const auto same = field.find("reproducible")) contract.reproducible = same->flag();
  if (const auto same = field.find("batch_invariant")) contract.batch_invariant = same->flag();
  if (const auto extra = field.find("extra_abs")) contract.extra_abs = read_magnitude(*extra);
  if (const auto extra = field.find("extra_rel")) contract.extra_rel = read_magnitude(*extra);
  if (const auto extra = field.find("extra_rms")) contract.extra_rms = read_magnitude(*extra);
  if (const auto ulp = field.find("max_ulp")) contract.max_ulp = read_magnitude(*ulp);
}

void read_accepted_inputs(const Field& field, Contract& contract) {
  if (const auto finite = field.find("finite")) contract.finite = finite->flag();
  if (const auto most = field.find("max_abs")) contract.max_abs = read_magnitude(*most);
  if (const auto least = field.find("min_abs")) contract.min_abs = read_magnitude(*least);
  if (contract.min_abs > contract.max_abs) field.at("min_abs").fail("the range is impossible: min_abs is over max_abs");
  if (const auto layouts = field.find("layouts")) {
    for (const Field& layout : some_items(*layouts, "a list of layouts"))
      contract.layouts.push_back(static_cast<Layout>(layout.choice(kLayoutNames)));
  }
  for (const Field& attr : members_of(field, "attrs", "an object that maps attributes to lists of values")) {
    for (const Field& value : some_items(attr, "a list of values"))
      contract.attrs[attr.key()].push_back(read_attr_value(value));
  }
  for (const Field& size : members_of(field, "sizes", R"(an object such as {"x.-1": {"max": 4096}})"))
    contract.sizes.push_back(read_size_promise(size));
  for (const Field& ranks : members_of(field, "ranks", R"(an object such as {"x": [2]})"))
    contract.ranks[ranks.key()] = read_size_values(ranks);
}

}  // namespace

Contract read_contract(const Field& field) {
  if (!field.is_object()) field.reject(R"(an object of promises, such as {"finite": true})");
  field.allow_only(keys::kContract);
  Contract contract;
  try {
    read_accuracy(field, contract);
    read_accepted_inputs(field, contract);
  } catch (const OpError& error) {
    throw SpecFault(error.place, error.what());
  }
  if (const auto order = field.find("order")) {
    if (order->integer() < 0) order->reject("an order that is not negative");
    contract.order = static_cast<int>(std::min<Index>(order->integer(), contract.order));
  }
  contract.in_place = read_shared_memory(field);
  if (const auto overwrites = field.find("overwrites")) contract.overwrites = overwrites->flag();
  for (const std::string_view key : keys::kContract) {
    if (const auto found = field.find(key)) contract.written.emplace(key, found->json().dump());
  }
  return contract;
}

Contract parse_contract(std::string_view text) {
  const SpecJson json = parse_spec_json(text);
  return read_contract(Field(json, ""));
}

Contract contract_of_compute(std::string_view name) {
  return parse_contract(fmt::format(R"({{"compute": {:?}}})", name));
}

Contracts parse_contracts(std::string_view text, const std::string& origin) {
  try {
    const SpecJson root = parse_spec_json(text);
    Contracts contracts;
    for (const Field& op : Field(root, "").members(R"(a contract: an object that maps ops, or "*", to promises)")) {
      if (op.key() == "description" || op.key() == "$schema") continue;
      if (!op.is_object() && std::ranges::count(keys::kContract, op.key()) > 0)
        op.fail(fmt::format(R"(a promise goes below an op's name, or below "*": {{"*": {{{:?}: …}}}})", op.key()));
      contracts[op.key()] = read_contract(op);
    }
    return contracts;
  } catch (const SpecFault& fault) {
    throw fault.in(origin);
  }
}

Contracts load_contracts(const std::filesystem::path& file) {
  return parse_contracts(read_spec_text(file), file.string());
}

Contract accepting_all(Contract contract, const std::vector<std::string>& offers) {
  for (const std::string& offer : offers) {
    if (offer.empty()) continue;
    for (const auto& [key, json] : parse_contract(offer).written) {
      std::string& kept = contract.written.emplace(key, json).first->second;
      const SpecJson before = SpecJson::parse(kept);
      const SpecJson now = SpecJson::parse(json);
      if (!now.is_number() || (key == "max_abs" ? now < before : now > before)) kept = json;
    }
  }
  return parse_contract(contract.text());
}

Contract overlaid(const Contract& below, const Contract& above) {
  if (below.empty() || above.empty()) return below.empty() ? above : below;
  Contract both = above;
  both.written.insert(below.written.begin(), below.written.end());
  try {
    return parse_contract(both.text());
  } catch (const SpecFault& fault) {
    throw fault.in("the contract " + both.text());
  }
}

}  // namespace opvet
