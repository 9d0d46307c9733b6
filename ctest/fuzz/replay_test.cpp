#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzz/targets.hpp"

namespace opvet {
namespace {

// The seeds, named valid-*, must be accepted. Every other file once broke the parser, and must not again.
void replay(const std::string& parser, bool (*accepts)(std::string_view)) {
  int seeds = 0;
  for (const auto& file : std::filesystem::directory_iterator(OPVET_SOURCE_DIR "/ctest/fuzz/corpus/" + parser)) {
    SCOPED_TRACE(file.path());
    std::stringstream stream;
    stream << std::ifstream(file.path(), std::ios::binary).rdbuf();
    const std::string bytes = stream.str();
    const bool accepted = accepts(bytes);
    if (!file.path().filename().string().starts_with("valid-")) continue;
    ++seeds;
    EXPECT_TRUE(accepted);
    EXPECT_FALSE(accepts(bytes.substr(0, bytes.size() / 3)));
  }
  EXPECT_GT(seeds, 0);
}

TEST(Replay, Specs) { replay("spec", accepts_spec); }
TEST(Replay, NpyHeaders) { replay("npy", accepts_npy); }
TEST(Replay, Safetensors) { replay("safetensors", accepts_safetensors); }
TEST(Replay, Reports) { replay("report", accepts_report); }

}  // namespace
}  // namespace opvet
