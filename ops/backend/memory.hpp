#pragma once

// Kernels compute on packed float64 arrays, whatever the layout and dtype of their tensors, and each result is rounded
// once. All arrays lie in the device's memory, so only the body of a `launch` may touch them. They last until the
// kernel returns.

#include "backend/view.hpp"

namespace opvet::kernels {

void* scratch_bytes(std::size_t bytes);
void copy_on_return(View from, View to);

// Owns what one call of a kernel allocates.
class KernelScope {
 public:
  KernelScope() = default;
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;
  ~KernelScope();

  void finish_outputs();
};

// Uninitialised.
template <class Entry = double>
Entry* scratch(Index count) {
  return static_cast<Entry*>(scratch_bytes(count * sizeof(Entry)));
}

// A packed copy, which may be overwritten.
template <class Entry = double>
Entry* clone(const View& view) {
  auto* entries = scratch<Entry>(view.count());
  copy(view, View::packed(entries, view.shape));
  return entries;
}

// The entries, packed. They are copied only where they must be.
template <class Entry = double>
const Entry* read(const View& view) {
  return view.type == type_of<Entry>() && view.is_packed() ? static_cast<const Entry*>(view.data) : clone<Entry>(view);
}

// A packed, uninitialised array, whose entries the view holds once the kernel has returned.
template <class Entry = double>
Entry* write(const View& view) {
  if (view.type == type_of<Entry>() && view.is_packed()) return static_cast<Entry*>(view.data);
  auto* entries = scratch<Entry>(view.count());
  copy_on_return(View::packed(entries, view.shape), view);
  return entries;
}

// Likewise, starting from `initial`, which broadcasts.
inline double* write_from(const View& view, const View& initial) {
  double* entries = write(view);
  copy(initial.broadcast_to(view.shape), View::packed(entries, view.shape));
  return entries;
}

template <class Entry>
Entry* upload(const std::vector<Entry>& values) {
  auto* entries = scratch<Entry>(static_cast<Index>(values.size()));
  if (!values.empty()) copy_to_device(entries, values.data(), values.size() * sizeof(Entry));
  return entries;
}

template <class Entry>
std::vector<Entry> download(const Entry* entries, Index count) {
  std::vector<Entry> values(count);
  if (count > 0) copy_to_host(values.data(), entries, count * sizeof(Entry));
  return values;
}

template <class Entry>
void fill(Entry* entries, Index count, Entry value) {
  launch(count, [=] OPVET_SHARED(Index i) { entries[i] = value; });
}

}  // namespace opvet::kernels
