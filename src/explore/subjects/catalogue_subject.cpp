#include <algorithm>

#include "base/error.hpp"
#include "explore/subjects/subject.hpp"
#include "graph/draw.hpp"

namespace opvet::explorer {
namespace {

class ChosenDraw : public Draw {
 public:
  explicit ChosenDraw(Chooser& chooser) : chooser_(chooser) {}

  Index size(const std::string& name, Index least) override { return chooser_.size(name, least); }
  Index pick(const std::string& name, Index low, Index high) override {
    return chooser_.between(ChoiceKind::pick, name, low, high);
  }
  Index rare(const std::string& name, Index count) override { return chooser_.rare(ChoiceKind::pick, name, count); }
  Index of_family(const std::string& name, Index count) override { return chooser_.of_family(name, count); }
  void input(const std::string& name, Shape shape) override { shapes_[name] = std::move(shape); }
  Attrs& attrs() override { return attrs_; }

  const Shape& shape_of(const std::string& input) const { return shapes_.at(input); }

 private:
  Chooser& chooser_;
  Attrs attrs_;
  std::map<std::string, Shape> shapes_;
};

// All values of an attribute that has few, the default first.
std::vector<AttrValue> listed_values(const Attribute& attribute) {
  std::vector<AttrValue> values;
  if (attribute.kind == AttrKind::flag) values = {false, true};
  if (attribute.kind == AttrKind::choice) values.assign(attribute.choices.begin(), attribute.choices.end());
  if (attribute.kind == AttrKind::dtype) {
    for (const DType dtype : kFloatDTypes) values.emplace_back(std::string(name_of(dtype)));
  }
  std::stable_partition(values.begin(), values.end(),
                        [&](const AttrValue& value) { return attribute.fallback == value; });
  return values;
}

class CatalogueSubject : public Subject {
 public:
  explicit CatalogueSubject(const Op& described) : op_(described) {}

  CaseOutline outline(Chooser& chooser, DType dtype) const override {
    ChosenDraw draw(chooser);
    std::vector<std::string> names;
    std::ranges::transform(op_.attrs, std::back_inserter(names), &Attribute::name);
    const Attrs promised = promised_attrs(steering.contract, names, chooser);
    for (const Attribute& attribute : op_.attrs) {
      const std::vector<AttrValue> values = listed_values(attribute);
      if (values.empty()) continue;
      if (const AttrValue* value = promised.find(attribute.name)) {
        if (std::ranges::count(values, *value) == 0) throw InputError("the op does not take the contract's value");
        draw.attrs().set(attribute.name, *value);
        continue;
      }
      draw.attrs().set(attribute.name,
                       values[chooser.between(ChoiceKind::attribute, attribute.name, 0, std::ssize(values) - 1)]);
    }
    op_.draw(draw);
    for (const Attribute& attribute : op_.attrs) {
      if (attribute.kind == AttrKind::real && chooser.of_family(kZeroAttribute, 1) == 1)
        draw.attrs().set(attribute.name, 0.0);
    }
    for (const auto& [attribute, value] : promised.items()) draw.attrs().set(attribute, value);

    std::vector<std::optional<Shape>> shapes;
    for (const Operand& input : op_.inputs) {
      const bool is_absent = input.optional && chooser.between(ChoiceKind::presence, input.name, 0, 1) == 0;
      shapes.push_back(is_absent ? std::nullopt : std::optional(draw.shape_of(input.name)));
    }
    CaseOutline outline{CaseBuilder::call_of(op_, dtype, shapes, draw.attrs())};
    const Graph& graph = outline.builder.draft().graph;
    outline.builder.checks() = all_checks(graph);

    const Signature signature = signature_of(graph, graph.nodes[0]);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      if (!shapes[i]) continue;
      outline.traits.push_back({op_.needs_of(signature, i), op_.inputs[i].domain, op_.inputs[i].specials});
    }
    return outline;
  }

 private:
  const Op& op_;
};

}  // namespace

std::unique_ptr<Subject> catalogue_subject(const Op& op, Steering steering) {
  auto subject = std::make_unique<CatalogueSubject>(op);
  subject->suite = "explore";
  subject->name = subject->op = op.name;
  subject->dtypes = op.dtypes;
  subject->steering = std::move(steering);
  return subject;
}

}  // namespace opvet::explorer
