#include "store/archives/shards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "store/archives/file_format.hpp"
#include "store/archives/safetensors.hpp"
#include "store/files/input_file.hpp"
#include "store/files/natural_order.hpp"

namespace opvet {
namespace {

using ShardNames = std::map<std::string, std::string, decltype(&naturally_before)>;

ShardNames shards_by_tensor(const std::filesystem::path& index) {
  const InputFile file(index);
  ShardNames shards(naturally_before);
  try {
    const nlohmann::json root = nlohmann::json::parse(file.head(file.size()));
    for (const auto& [name, shard] : root.at("weight_map").get_ref<const nlohmann::json::object_t&>())
      shards.emplace(name, shard.get<std::string>());
  } catch (const nlohmann::json::exception& error) {
    throw InputError(fmt::format(R"({}: expected an index of safetensors files, whose "weight_map" has the file of )"
                                 "each tensor ({})",
                                 index.string(), error.what()));
  }
  return shards;
}

class ShardedArchive : public Archive {
 public:
  explicit ShardedArchive(const std::filesystem::path& index) : Archive(index) {
    for (const auto& [name, shard] : shards_by_tensor(index)) shards_[add_named(name)] = index.parent_path() / shard;
  }

 private:
  // A model may have more shards than a process may have open files.
  std::unique_ptr<Dataset> open_listed(const std::string& path) const override {
    const std::filesystem::path& shard = shards_.at(path);
    if (shard != latest_file_) {
      if (format_of(shard) != FileFormat::safetensors)
        throw InputError(fmt::format("{}: its shard {} is no safetensors file", file_.string(), shard.string()));
      latest_ = open_safetensors(shard);
      latest_file_ = shard;
    }
    return latest_->open(path);
  }

  std::map<std::string, std::filesystem::path> shards_;
  mutable std::filesystem::path latest_file_;
  mutable std::unique_ptr<Archive> latest_;
};

}  // namespace

std::unique_ptr<Archive> open_shards(const std::filesystem::path& index) {
  return std::make_unique<ShardedArchive>(index);
}

}  // namespace opvet
