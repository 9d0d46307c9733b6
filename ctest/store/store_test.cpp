#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "store/archives/archive.hpp"
#include "store/arrays/npy_header.hpp"
#include "store/cases/case_file.hpp"
#include "store/cases/case_folder.hpp"
#include "store/files/atomic_file.hpp"

namespace opvet {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string contents_of(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

StoredCase case_of(double value, Index count = 1) {
  return {.outputs = {{"out", Tensor::filled(DType::float64, {count}, value)}}};
}

// Runs `work` in another process, which exits 0, or 2 after an InputError whose message has `cause`.
pid_t start_child(const std::function<void()>& work, const std::string& cause = "") {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    work();
  } catch (const InputError& error) {
    _exit(std::string(error.what()).find(cause) != std::string::npos ? 2 : 3);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

class Store : public testing::Test {
 protected:
  Store() { fs::create_directories(folder); }
  ~Store() override { fs::remove_all(folder); }

  void put(const std::string& suite, const std::string& id, const StoredCase& stored, bool under_suite = false) const {
    CaseFileWriter writer(file);
    writer.write(suite, id, stored, under_suite);
    writer.commit();
  }
  double get(const std::string& suite, const std::string& id) const {
    const auto stored = CaseFile(file).read(suite, id);
    return stored ? stored->outputs.at(0).tensor.values().at(0) : -1;
  }
  std::vector<std::string> paths() const { return open_archive(file)->paths(); }
  Index files() const { return std::distance(fs::directory_iterator(folder), {}); }

  const fs::path folder = fs::temp_directory_path() / ("opvet-store-" + std::to_string(getpid()));
  const fs::path file = folder / "cases.h5";
};

TEST_F(Store, EveryBitOfACaseComesBack) {
  std::mt19937 random(1);
  StoredCase stored{
      .seed = ~std::uint64_t{0}, .device = "cpu \xff", .failures = {{"grad", "crash", "a\nb"}, {"", "", ""}}};
  for (const DTypeTraits& traits : kDTypes) {
    const DType dtype = traits.dtype;
    for (const Shape& shape : std::vector<Shape>{{}, {0}, {2, 0, 3}, {40, 50}}) {
      Tensor tensor(dtype, shape);
      for (std::byte& byte : tensor.bytes()) byte = std::byte(random() % (dtype == DType::boolean ? 2 : 256));
      stored.inputs.push_back({std::string(name_of(dtype)) + to_text(shape), tensor});
    }
  }
  put("s", "c", stored);
  const StoredCase read = CaseFile(file).read("s", "c").value_or(StoredCase{});
  ASSERT_EQ(read.inputs.size(), stored.inputs.size());
  for (std::size_t i = 0; i < read.inputs.size(); ++i) {
    EXPECT_EQ(read.inputs[i].name, stored.inputs[i].name);
    EXPECT_TRUE(read.inputs[i].tensor.same_bits(stored.inputs[i].tensor)) << stored.inputs[i].name;
  }
  EXPECT_EQ(read.seed, stored.seed);
  EXPECT_EQ(read.device, stored.device);
  ASSERT_EQ(read.failures.size(), 2);
  EXPECT_EQ(read.failures[0].message, "a\nb");
}

TEST_F(Store, AnyNameComesBack) {
  const std::vector<std::string> names{"a",   "a/b", "a%2Fb",  "a%252Fb",  ".",        "..",       "%2E",
                                       "/",   "/a",  "a/",     "a//b",     "a/./b",    "50%",      "a/b/c",
                                       "é ü", "s",   "inputs", "a/inputs", "hessians", {"x\0y", 3}};
  for (const bool under_suite : {false, true}) {
    fs::remove(file);
    StoredCase all;
    for (std::size_t i = 0; i < names.size(); ++i) {
      put("s", names[i], case_of(i), under_suite);
      all.grads.push_back({names[i], Tensor::filled(DType::int32, {}, i)});
    }
    all.hessians = all.grads;
    put("s", "all", all, under_suite);
    const StoredCase read = CaseFile(file).read("s", "all").value_or(StoredCase{});
    for (std::size_t i = 0; i < names.size(); ++i) {
      EXPECT_EQ(get("s", names[i]), i) << names[i];
      EXPECT_TRUE(find_tensor(read.grads, names[i]).same_bits(all.grads[i].tensor)) << names[i];
      EXPECT_TRUE(find_tensor(read.hessians, names[i]).same_bits(all.grads[i].tensor)) << names[i];
    }
  }
}

TEST_F(Store, SuitesKeepTheirCasesApart) {
  put("s", "c", case_of(1));
  put("t", "c", case_of(2), true);
  put("t", "d", case_of(3));
  EXPECT_THAT(paths(), ElementsAre("/c/outputs/out", "/t/c/outputs/out", "/t/d/outputs/out"));
  EXPECT_EQ(get("s", "c"), 1);
  EXPECT_EQ(get("t", "c"), 2);
  // A suite's group is no case, and a case of that name does not replace it.
  EXPECT_FALSE(CaseFile(file).read("t", "t"));
  put("s", "t", case_of(4));
  put("s", "t", case_of(5));
  EXPECT_EQ(get("s", "t"), 5);
  EXPECT_EQ(get("t", "d"), 3);
  EXPECT_EQ(get("t", "outputs"), -1);
}

TEST_F(Store, ReplacingACaseDropsItsOldPartsAndReusesTheSpace) {
  StoredCase first = case_of(1, 100'000);
  first.grads = first.outputs;
  first.failures = {{"grad", "crash", ""}};
  put("s", "c", first);
  const auto size = fs::file_size(file);
  for (int i = 0; i < 5; ++i) put("s", "c", case_of(2, 100'000));
  EXPECT_THAT(paths(), ElementsAre("/c/outputs/out"));
  EXPECT_TRUE(CaseFile(file).read("s", "c").value_or(first).failures.empty());
  EXPECT_LT(fs::file_size(file), 2 * size);
}

TEST_F(Store, ConcurrentWritersLoseNothing) {
  std::vector<pid_t> children;
  children.reserve(4);
  for (int writer = 0; writer < 4; ++writer) {
    children.push_back(start_child([&] {
      for (int i = 0; i < 5; ++i) put("s", std::to_string(5 * writer + i), case_of(5 * writer + i));
    }));
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(get("s", std::to_string(i)), i);
  EXPECT_EQ(files(), 1);
}

TEST_F(Store, NoRoomAtAnyPointLeavesTheEarlierFile) {
  put("s", "old", case_of(1));
  const std::string earlier = contents_of(file);
  const auto add = [&] {
    CaseFileWriter writer(file);
    for (int i = 0; i < 10; ++i) writer.write("s", std::to_string(i), case_of(i, i == 5 ? 9000 : 1), false);
    writer.commit();
  };
  add();
  const auto needed = fs::file_size(file);
  write_file(file, earlier);
  for (rlim_t room = needed - 1; room > 2000; room -= 1999) {
    const rlimit limit{room, room};
    const auto add_within_limit = [&] {
      setrlimit(RLIMIT_FSIZE, &limit);
      add();
    };
    ASSERT_EQ(status_of(start_child(add_within_limit, "cannot write: File too large")), 2) << room;
    ASSERT_EQ(contents_of(file), earlier);
    ASSERT_EQ(files(), 1);
  }
}

TEST_F(Store, AKillLeavesTheEarlierFile) {
  write_file(file, "earlier");
  const auto die = [&] {
    DraftFile draft(file);
    draft.append("half");
    raise(SIGKILL);
  };
  EXPECT_EQ(status_of(start_child(die)), -SIGKILL);
  EXPECT_EQ(contents_of(file), "earlier");
}

TEST_F(Store, TheWriterRefusesOtherFiles) {
  write_file(file, "my notes");
  EXPECT_THAT([&] { put("s", "c", {}); }, ThrowsMessage<InputError>(HasSubstr("cases.h5: is not an HDF5 file")));
  EXPECT_EQ(contents_of(file), "my notes");
  EXPECT_THROW(CaseFileWriter(folder / "missing" / "a.h5"), InputError);
  EXPECT_THROW(CaseFileWriter{folder}, InputError);
}

TEST_F(Store, WritingKeepsLinksModesAndPipes) {
  fs::create_symlink("cases.h5", folder / "link");
  write_file(folder / "link", "one");
  fs::permissions(file, fs::perms(0640));
  write_file(folder / "link", "two");
  EXPECT_EQ(contents_of(file), "two");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms(0640));

  // As /dev/stdout is under `>> log`.
  const OpenFile log(open(file.c_str(), O_WRONLY | O_APPEND));
  write_file("/dev/fd/" + std::to_string(log.get()), " three");
  EXPECT_EQ(contents_of(file), "two three");

  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const pid_t writer = start_child([&] { write_file(folder / "pipe", "four"); });
  EXPECT_EQ(contents_of(folder / "pipe"), "four");
  EXPECT_EQ(status_of(writer), 0);
}

TEST_F(Store, AnyTensorOfAnyNameComesBackFromAFolder) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    StoredCase written{.seed = 1, .suite = "s"};
    StoredCall call;
    for (const DTypeTraits& traits : kDTypes) {
      Shape shape(random() % 5);
      for (Index& size : shape) size = static_cast<Index>(random() % 4);
      Tensor tensor(traits.dtype, shape);
      for (std::byte& byte : tensor.bytes()) byte = std::byte(random() % (traits.dtype == DType::boolean ? 2 : 256));
      std::string name(traits.names[0]);
      for (int i = 0; i < 6; ++i) name.insert(random() % (name.size() + 1), 1, "./%2F \n\xff:"[random() % 9]);
      written.outputs.push_back({name, tensor});
      call.outputs.push_back({name, tensor.type()});
    }
    const std::string id = written.outputs[0].name;
    CaseFolderWriter writer(folder, true);
    writer.write(id, written, call);
    writer.commit();
    const StoredCase read = CaseFolder(folder).read("s", id).value();
    for (const NamedTensor& one : written.outputs) {
      const Tensor found = find_tensor(read.outputs, one.name);
      EXPECT_TRUE(found && found.type() == one.tensor.type() && found.same_bits(one.tensor)) << one.name;
    }
  }
}

TEST(Boxes, CoverEachEntryOnce) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    Shape shape(random() % 4), grain;
    for (Index& size : shape) {
      size = random() % 9;
      grain.push_back(round % 2 == 0 ? 1 : 1 + random() % 10);
    }
    const Index most = 1 + random() % 60;
    const Shape strides = packed_strides(shape);
    std::vector<Index> visited, all(count_of(shape));
    for_each_box(shape, grain, most, [&](const Box& box) {
      EXPECT_LE(count_of(box.size), most);
      const Index first = std::inner_product(strides.begin(), strides.end(), box.start.begin(), Index{0});
      for (const Index offset : offsets_of(box.size, strides)) visited.push_back(first + offset);
      return true;
    });
    if (round % 2 != 0) std::ranges::sort(visited);
    std::iota(all.begin(), all.end(), 0);
    EXPECT_EQ(visited, all);
  }
}

PackedArray parse_dict(const std::string& dict) {
  const std::string bytes = std::string("\x93NUMPY\x01\x00", 8) + char(dict.size()) + '\0' + dict;
  return parse_npy_header(std::as_bytes(std::span(bytes)), "a.npy");
}

TEST(NpyHeaders, AreParsedOrRefused) {
  const std::string dict = "{\"shape\":(3L,5L),'fortran_order': True, 'descr': '>u2'}";
  const PackedArray header = parse_dict(dict);
  EXPECT_EQ(header.shape, (Shape{3, 5}));
  EXPECT_TRUE(header.big_endian && header.fortran_order && header.contents.dtype == DType::int32);
  for (std::size_t size = 0; size < dict.size(); ++size) EXPECT_THROW(parse_dict(dict.substr(0, size)), InputError);
  for (const std::string shape :
       {"(-1,)", "(1.5,)", "(99999999999999999999,)", "(4294967296, 4294967296, 0)", "(2 2)"}) {
    EXPECT_THAT([&] { parse_dict("{'descr': '<f4', 'fortran_order': False, 'shape': " + shape + "}"); },
                ThrowsMessage<InputError>(HasSubstr("a.npy: ")));
  }
}

}  // namespace
}  // namespace opvet
