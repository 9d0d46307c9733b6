#include <string>

#include "backend/cuda/libraries.cuh"
#include "backend/kernel.hpp"

namespace opvet::kernels {
namespace {

// The handles live as long as the process: at exit, the runtime may be gone before a destructor runs.
cudaStream_t active_stream = nullptr;
cublasHandle_t blas_handle = nullptr;
cusolverDnHandle_t solver_handle = nullptr;

std::string cuda_version(int number) {
  return std::to_string(number / 1000) + "." + std::to_string(number % 1000 / 10);
}

template <class Getter>
std::string library_version(Getter get) {
  int parts[3] = {};
  get(MAJOR_VERSION, &parts[0]);
  get(MINOR_VERSION, &parts[1]);
  get(PATCH_LEVEL, &parts[2]);
  return std::to_string(parts[0]) + "." + std::to_string(parts[1]) + "." + std::to_string(parts[2]);
}

std::string describe_libraries() {
  return "CUDA " + cuda_version(CUDART_VERSION) + ", cuBLAS " + library_version(cublasGetProperty) + ", cuSOLVER " +
         library_version(cusolverGetProperty);
}

void require_gpu(int ordinal) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) throw KernelError("no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    throw KernelError("the NVIDIA driver supports CUDA " + cuda_version(driver) + ", and opvet was built with CUDA " +
                      cuda_version(CUDART_VERSION));
  }
  check(status);
  if (ordinal >= count) {
    throw KernelError("there is no GPU " + std::to_string(ordinal) + ": this machine shows " + std::to_string(count));
  }
}

// Scratch arrays come from the pool, which otherwise returns its memory to the driver at every wait.
void keep_pool_memory(int ordinal) {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, ordinal));
  std::uint64_t kept_bytes = std::uint64_t{1} << 30;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
}

// A GPU that the module has no code for starts like any other, and refuses only the first launch.
void require_running_kernels() {
  const KernelScope scope;
  int* mark = scratch<int>(1);
  fill(mark, 1, 1);
  if (download(mark, 1)[0] != 1) throw KernelError("a test kernel was launched, and did not run");
}

// Returns the GPU's name.
std::string start_gpu(int ordinal) {
  require_gpu(ordinal);
  check(cudaSetDevice(ordinal));
  keep_pool_memory(ordinal);
  require_running_kernels();
  check(cublasCreate(&blas_handle));
  check(cublasSetMathMode(blas_handle, CUBLAS_PEDANTIC_MATH));  // no TF32, and no sums in a narrower type
  check(cusolverDnCreate(&solver_handle));
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal));
  return properties.name;
}

const char* open_cuda(int ordinal);

struct CudaPlugin {
  std::string description = describe_libraries();
  std::string refusal;
  OpvetPlugin plugin = make_plugin(description.c_str(), OPVET_MEMORY_CUDA, open_cuda);
};

CudaPlugin& cuda_plugin() {
  static CudaPlugin state;
  return state;
}

const char* open_cuda(int ordinal) {
  CudaPlugin& state = cuda_plugin();
  try {
    state.description = start_gpu(ordinal) + ", " + describe_libraries();
    state.plugin.description = state.description.c_str();
    return nullptr;
  } catch (const std::exception& error) {
    state.refusal = error.what();
    return state.refusal.c_str();
  }
}

}  // namespace

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw KernelError(std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")");
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw KernelError(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) throw KernelError("cuSOLVER failed with status " + std::to_string(status));
}

cudaStream_t current_stream() { return active_stream; }

cublasHandle_t blas() { return blas_handle; }

cusolverDnHandle_t solver() { return solver_handle; }

void use_stream(void* stream) {
  if (stream == active_stream) return;
  check(cublasSetStream(blas_handle, static_cast<cudaStream_t>(stream)));
  check(cusolverDnSetStream(solver_handle, static_cast<cudaStream_t>(stream)));
  active_stream = static_cast<cudaStream_t>(stream);
}

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, bytes, active_stream));
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) cudaFreeAsync(memory, active_stream);
}

// It waits, since the caller may free its memory at once.
void copy_to_device(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, active_stream));
  check(cudaStreamSynchronize(active_stream));
}

void copy_to_host(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, active_stream));
  check(cudaStreamSynchronize(active_stream));
}

}  // namespace opvet::kernels

const OpvetPlugin* opvet_plugin() { return &opvet::kernels::cuda_plugin().plugin; }
