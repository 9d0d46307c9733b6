#pragma once

// What --help prints below the options.
namespace opvet::help {

inline constexpr const char* kProgram = R"(Examples:
  opvet init softmax                              a starter spec and kernel file
  opvet run specs/ --device kernels.py            check your kernels against specs
  opvet explore --device kernels.py --html r.html find bugs without a spec
  opvet run --help                                the options of one command

Exit status: 0 when something was verified and nothing failed, 1 when a case failed,
2 when opvet could not do the job or verified nothing, 130 after an interrupt.)";

inline constexpr const char* kRun = R"(Examples:
  opvet run specs/
  opvet run specs/ --device kernels.so --filter 'softmax/*' --html report.html
  opvet run specs/ --device cuda --baseline cpu
  opvet run layer.json --device kernels.py --baseline layer.onnx
  opvet run specs/ --shard auto --json 'part-{shard}.json')";

inline constexpr const char* kRecord = R"(Examples:
  opvet record specs/matmul.json --device torch             fill the spec's reference file
  opvet record specs/ --device cuda -o gpu.h5               then, anywhere: opvet run specs/ --device gpu.h5
  opvet record specs/ -o board/                             inputs as .npy, for a program that adds its results)";

inline constexpr const char* kDiff = R"(Examples:
  opvet diff mine.h5 theirs.safetensors
  opvet diff logits.npy golden.npz:/logits
  opvet diff activations/ golden/ --filter 'layer1/*' --rtol 1e-3)";

inline constexpr const char* kExplore = R"(Examples:
  opvet explore --device kernels.py
  opvet explore --device torch --op svd --dtype float32 --repro found/
  opvet explore rmsnorm.json --device fused.py --baseline eager.py
  opvet explore --op softmax --export board/)";

inline constexpr const char* kKernelBench = R"(Examples:
  opvet kernelbench level1/19_ReLU.py candidate.py
  opvet kernelbench level2/12_Gemm.py candidate.py --cases 20 --compute tf32)";

inline constexpr const char* kOnnx = R"(Examples:
  opvet onnx model.onnx --values dump.npz       the tensors that any runtime dumped
  opvet onnx model.onnx --inputs inputs.npz     ONNX Runtime, with its fusions on
  opvet onnx resnet50/                          the outputs in test_data_set_*)";

inline constexpr const char* kList = R"(Examples:
  opvet list specs/ --filter '*float16*')";

inline constexpr const char* kOps = R"(Examples:
  opvet ops
  opvet ops matmul
  opvet ops --primitives)";

inline constexpr const char* kDevices = R"(Examples:
  OPVET_PYTHON=.venv/bin/python opvet devices)";

inline constexpr const char* kReport = R"(Examples:
  opvet report part-*.json --json all.json --junit all.xml
  opvet report today.json --known yesterday.json --markdown -)";

inline constexpr const char* kInit = R"(Examples:
  opvet init softmax          an op of the catalogue
  opvet init my_op kernels/   an op of your own, in another folder)";

}  // namespace opvet::help
