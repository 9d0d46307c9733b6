#include "cli/serve/stored_call.hpp"

#include <fmt/format.h>

#include "store/arrays/npy.hpp"

namespace opvet {

nlohmann::json store_call(const std::string& start, const NamedTensors& inputs,
                          const std::vector<std::pair<std::string, std::string>>& attrs) {
  nlohmann::json call{{"inputs", nlohmann::json::object()}, {"integers", nlohmann::json::object()}};
  for (const auto& [name, text] : attrs) {
    const nlohmann::json value = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!value.is_discarded()) call[value.is_number_integer() ? "integers" : "scalars"][name] = value;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = inputs[i].tensor;
    const std::filesystem::path file = fmt::format("{}{}.npy", start, i);
    write_npy(file, tensor);
    nlohmann::json& stored = call["inputs"][inputs[i].name];
    stored = {{"file", file.filename()}, {"dtype", name_of(tensor.dtype())}};
    if (tensor.layout() == Layout::as_given) continue;  // only the caller knows those strides
    const Placement placement = place(tensor.shape(), tensor.layout());
    stored.update({{"strides", placement.strides}, {"offset", placement.offset}});
  }
  return call;
}

}  // namespace opvet
