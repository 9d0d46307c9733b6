#include "store/arrays/pickles.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace opvet {
namespace {

// Both take one array, or a dict, list or tuple of arrays. They stop at anything else, and so drop nothing.
constexpr const char* kConvertWithNumpy =
    R"(import sys, numpy as np; d = np.load(sys.argv[1], allow_pickle=True); )"
    R"(d = (d[sys.argv[3]] if sys.argv[3:] else d); d = d[()] if isinstance(d, np.ndarray) else d; )"
    R"(d = d if isinstance(d, dict) else {"x": d} if getattr(d, "dtype", "O") != "O" else dict(enumerate(d)); )"
    R"(np.savez(sys.argv[2], **{str(k): v for k, v in d.items()}))";
// Through safetensors, since NumPy has no bfloat16.
constexpr const char* kConvertWithTorch =
    R"(import sys, torch, safetensors.torch as s; d = torch.load(sys.argv[1], "cpu"); )"
    R"(d = d if isinstance(d, dict) else {"x": d} if torch.is_tensor(d) else dict(enumerate(d)); )"
    R"(s.save_file({str(k): v.detach().contiguous().clone() for k, v in d.items()}, sys.argv[2]))";

[[noreturn]] void refuse_with(const std::string& what, const std::vector<std::string>& words) {
  throw InputError(fmt::format("{}, which opvet does not load. If you trust the file, this converts it:\n{}", what,
                               shell_command(words)));
}

}  // namespace

void refuse_pickle(const std::filesystem::path& path, const std::string& member) {
  std::vector<std::string> words{"python3", "-c", kConvertWithNumpy, path, path.string() + ".npz"};
  if (!member.empty()) words.push_back(member);
  refuse_with(path.string() + (member.empty() ? "" : ":/" + member) + ": holds pickled Python objects", words);
}

void refuse_torch_pickle(const std::filesystem::path& path) {
  refuse_with(path.string() + ": is a pickle from torch.save",
              {"python3", "-c", kConvertWithTorch, path, path.string() + ".safetensors"});
}

}  // namespace opvet
