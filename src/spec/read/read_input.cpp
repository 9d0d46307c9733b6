#include "spec/read/read_input.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/raw_files.hpp"
#include "spec/json/keys.hpp"
#include "spec/read/read_types.hpp"
#include "spec/read/read_values.hpp"

namespace opvet {
namespace {

bool is_written_out(const std::optional<Field>& source) {
  return source && (source->key() == "values" || source->key() == "file");
}

bool is_symmetric(Structure structure) { return structure == Structure::symmetric || structure == Structure::spd; }

// "a.npy", or a dataset as in "a.h5:/x".
void read_file_name(const Field& source, const SpecContext& context, InputRecipe& recipe) {
  const std::string& name = source.name();
  const std::size_t colon = name.find(":/");
  recipe.file = context.path.parent_path() / name.substr(0, colon);
  if (colon != std::string::npos) recipe.dataset = name.substr(colon + 1);
  // The reader of a file that exists can say more, such as which arrays it holds.
  std::error_code ignored;
  if (colon == std::string::npos && !name.ends_with(".npy") && !name.ends_with(".pb") && !is_named_as_raw(name) &&
      !(context.stored_type && std::filesystem::is_regular_file(recipe.file, ignored)))
    source.reject(
        R"("FILE.npy", "FILE.pb", "FILE.bin", "FILE.h5:/dataset", "FILE.npz:/name" or "FILE.safetensors:/name")");
}

// Kernels get a file's integers as int32 or int64, unless the input names its dtype.
DType dtype_for_kernels(DType stored) {
  if (!is_integral(stored) || stored == DType::boolean) return stored;
  return is_narrow_code(stored) || stored == DType::int32 ? DType::int32 : DType::int64;
}

// The shape that the source has by itself, if it has one.
std::optional<Shape> declare_source(DeclaredInput& input, const SpecContext& context) {
  const Field& source = input.source.value();
  if (source.key() == "values") return shape_of_values(source);
  if (source.key() != "file") {
    input.recipe.fill = read_fill(source);
    return std::nullopt;
  }
  read_file_name(source, context, input.recipe);
  const bool has_type_of_spec =
      is_named_as_raw(input.recipe.file) && input.recipe.dataset.empty() && input.field.find("shape");
  if (!context.stored_type || has_type_of_spec) return std::nullopt;
  try {
    const TensorType stored = context.stored_type(input.recipe.file, input.recipe.dataset);
    input.stored_dtype = dtype_for_kernels(stored.dtype);
    return stored.shape;
  } catch (const InputError& error) {
    source.fail(error.what());
  }
}

Shape agreed_shape(const DeclaredInput& input, const std::optional<Shape>& own) {
  if (own && !input.field.find("shape")) return *own;
  const Field field = input.field.at("shape");
  Shape stated = read_shape(field);
  if (!own || same_shape(stated, *own)) return stated;
  // Lists cannot show the sizes after a zero.
  const bool cut_at_zero = input.recipe.file.empty() && !own->empty() && own->back() == 0 &&
                           own->size() < stated.size() && std::equal(own->begin(), own->end(), stated.begin());
  if (!cut_at_zero) {
    field.fail(fmt::format("the shape is {}, but {} {}", to_text(stated),
                           input.recipe.file.empty() ? "the values have" : "the file has", to_text(*own)));
  }
  return stated;
}

// What the input says of its matrices replaces what `fill` says.
void read_structure(const DeclaredInput& input, const TensorType& type, Fill& fill) {
  if (!input.field.is_object()) return;
  const std::optional<Field> structure = input.field.find("structure");
  const std::optional<Field> condition = input.field.find("condition");
  if (structure) fill.structure = static_cast<Structure>(structure->choice(kStructureNames));
  if (condition) fill.condition = condition->number();
  if (condition && *fill.condition < 1) condition->reject("a condition number of at least 1");
  const std::optional<Field>& field = structure && fill.structure != Structure::general ? structure : condition;
  if (!field) return;
  const Shape& shape = type.shape;
  if (is_written_out(input.source)) {
    field->fail(fmt::format("{} is for generated values, and cannot stand beside {:?}", field->key(),
                            input.source.value().key()));
  }
  if (shape.size() < 2 || (is_symmetric(fill.structure) && shape.back() != shape.end()[-2])) {
    field->fail(fmt::format("{} {} needs {}matrices, not shape {}", field->key(), field->shown(),
                            is_symmetric(fill.structure) ? "square " : "", to_text(shape)));
  }
  if (!is_float(type.dtype) && (condition || fill.structure == Structure::spd)) {
    field->fail(fmt::format("a condition number and spd need a float dtype, not {}", name_of(type.dtype)));
  }
  if (input.recipe.layout == Layout::broadcast && shape.size() == 2 && shape[0] > 1) {
    field->fail(fmt::format("a broadcast matrix has equal rows, so it cannot have this {}", field->key()));
  }
}

// The keys that only narrow down its values.
void read_restrictions(const Field& field, InputRecipe& recipe) {
  const Index count = count_of(recipe.type.shape);
  if (const auto unique = field.find("unique"); unique && unique->flag()) {
    if (!field.find("integers")) unique->fail(R"("unique" goes with "integers")");
    if (static_cast<double>(count) > recipe.fill.second - recipe.fill.first + 1)
      unique->fail(fmt::format("the range has fewer values than the {} entries", count));
    if (recipe.layout == Layout::broadcast) unique->fail("a broadcast input repeats its values");
    recipe.fill.is_unique = true;
  }
  if (const auto offsets = field.find("offsets")) {
    if (recipe.type.shape.empty() || recipe.type.shape.back() < (recipe.fill.second > 0 ? 2 : 1))
      offsets->fail("offsets need an axis with room for 0 and their last value");
  }
  if (const auto differentiable = field.find("differentiable")) recipe.is_differentiable = differentiable->flag();
  if (const auto fixed = field.find("fixed")) recipe.is_fixed = fixed->flag();
  if (const auto updated = field.find("updated")) recipe.is_updated = updated->flag();
  const std::optional<Field> domain = field.find("domain");
  if (!domain) return;
  constexpr std::string_view kWanted = "[low, high] with low ≤ high, where null is no bound";
  const std::vector<Field> ends = domain->items(kWanted);
  if (ends.size() != 2) domain->reject(kWanted);
  const double low = ends[0].is_null() ? -kInfinity : ends[0].entry();
  const double high = ends[1].is_null() ? kInfinity : ends[1].entry();
  if (!(low <= high)) domain->reject(kWanted);
  recipe.domain = {low, high};
}

Fill default_fill(const DeclaredInput& input, const TensorType& type, const std::optional<Needs>& needs) {
  if (!needs) return is_integral(type.dtype) ? Fill{Distribution::integers, 0, 3} : Operand().fill;
  if (input.recipe.layout != Layout::broadcast || type.shape.size() != 2 || type.shape[0] < 2) return needs->fill;
  // The rows of this matrix are equal. A triangle of it is still invertible if it has no zero.
  if (needs->read == Structure::lower || needs->read == Structure::upper) return {Distribution::uniform, 0.5, 1.5};
  if (needs->invertible || is_symmetric(needs->read)) {
    input.field.at("layout").fail(
        fmt::format("a broadcast matrix has equal rows, but the op needs {} one; give {} a batch axis",
                    needs->invertible ? "an invertible" : "a symmetric", input.recipe.name));
  }
  return needs->fill;
}

}  // namespace

const std::string& checked_tensor_name(const std::string& name, const Field& place) {
  if (name.empty() || name == "." || name.find('/') != std::string::npos || name.find('\0') != std::string::npos) {
    place.fail(fmt::format(R"({:?} cannot name a tensor: a name is not empty or ".", and has no "/" or NUL)", name));
  }
  return name;
}

DeclaredInput declare_input(const Field& field, const SpecContext& context) {
  DeclaredInput input{.field = field, .recipe = {.name = checked_tensor_name(field.key(), field)}};
  if (field.is_number()) {
    throw OpError(ErrorKind::type, field.pointer(),
                  fmt::format(R"({0} is a bare number, not a tensor; write a shape as [{0}], or a scalar as )"
                              R"({{"values": {0}}})",
                              field.shown()));
  }
  if (field.is_list()) {
    input.recipe.type.shape = read_shape(field);
    return input;
  }
  if (!field.is_object()) field.reject(R"(a shape such as [2, 3], or an object with "shape" or "values")");
  field.allow_only(keys::kInput);
  if (const auto dtype = field.find("dtype")) input.named_dtype = read_dtype(*dtype);
  if (const auto layout = field.find("layout")) input.recipe.layout = static_cast<Layout>(layout->choice(kLayoutNames));
  input.source = find_source(field);
  input.recipe.type.shape = agreed_shape(input, input.source ? declare_source(input, context) : std::nullopt);
  return input;
}

InputRecipe complete_input(const DeclaredInput& input, const std::optional<Needs>& needs) {
  InputRecipe recipe = input.recipe;
  recipe.names_source = input.source.has_value();
  const TensorType& type = input.recipe.type;
  if (!input.source) {
    recipe.fill = default_fill(input, type, needs);
  } else if (input.source->key() == "values") {
    recipe.values = read_values(*input.source, type.dtype).reshaped(type.shape).with_layout(recipe.layout);
    if (!lay_out(recipe.values, recipe.layout).same_bits(recipe.values)) {
      input.source->fail("the layout is broadcast, so every slice of the first axis must have the same values");
    }
  } else if (!is_written_out(input.source)) {
    check_fill_suits(recipe.fill, type.dtype, *input.source);
  }
  read_structure(input, type, recipe.fill);
  recipe.has_own_dtype = input.named_dtype.has_value();
  if (input.field.is_object()) read_restrictions(input.field, recipe);
  return recipe;
}

}  // namespace opvet
