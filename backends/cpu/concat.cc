// A Concat of many parts, or of bytes, as plain copies. Each row of the result is one run of bytes from each part.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/library.h"
#include "schedule/cpu/tiling.h"

namespace gkfuse {
namespace {

constexpr int64_t kTaskBytes = 64 << 10;

Extent run_bytes(const TensorType& type, const Attributes& attrs) {
  const auto axis = static_cast<ptrdiff_t>(normalize_axis(attrs[attr::kAxis], type.shape.size()));
  return element_count({type.shape.begin() + axis, type.shape.end()}) * byte_size(type.dtype);
}

void run(const LibraryRun& call) {
  Ints starts = {0};
  for (const TensorType& part : call.operands) starts.push_back(starts.back() + run_bytes(part, call.attrs).value());
  const int64_t total = call.result.bytes().value();
  auto* const result = static_cast<std::byte*>(call.addresses.back());
  call.share(ceil_div(total, kTaskBytes), [&](int64_t task) {
    const int64_t end = std::min(total, (task + 1) * kTaskBytes);
    int64_t row = task * kTaskBytes / starts.back();
    int64_t column = task * kTaskBytes % starts.back();
    size_t part = std::ranges::upper_bound(starts, column) - starts.begin() - 1;
    for (int64_t done = task * kTaskBytes; done < end;) {
      const int64_t length = starts[part + 1] - starts[part];
      const int64_t count = std::min(starts[part + 1] - column, end - done);
      std::memcpy(result + done,
                  static_cast<const std::byte*>(call.addresses[part]) + row * length + column - starts[part], count);
      done += count;
      column += count;
      if (++part < call.operands.size()) continue;
      part = column = 0;
      ++row;
    }
  });
}

std::string write(const LibrarySource& call) {
  const Extent pitch = run_bytes(call.result, call.attrs);
  const auto axis = static_cast<ptrdiff_t>(normalize_axis(call.attrs[attr::kAxis], call.result.shape.size()));
  std::string text =
      fmt::format("    int64_t row;\n    for (row = 0; row < {}; ++row) {{\n",
                  call.text_of(element_count({call.result.shape.begin(), call.result.shape.begin() + axis})));
  Extent start = 0;
  for (size_t part = 0; part < call.operands.size(); ++part) {
    const Extent length = run_bytes(call.operands[part], call.attrs);
    text += fmt::format(
        "      memcpy((char*)({0}) + row * ({1}) + {2}, (const char*)({3}) + row * ({4}), (size_t)({4}));\n",
        call.addresses.back(), call.text_of(pitch), call.text_of(start), call.addresses[part], call.text_of(length));
    start = start + length;
  }
  return text + "    }\n";
}

}  // namespace

bool concatenates_runs_of_bytes(const Graph& body, const Node& node) {
  constexpr int64_t kShortestRun = 8;
  if (!node.is(Op::kConcat)) return false;
  const TensorType& type = body.type(node.result());
  return byte_size(type.dtype) == 1 && at_most(run_bytes(type, node.attrs)) >= kShortestRun * std::ssize(node.operands);
}

const LibraryKernel kConcatKernel = {Op::kConcat, run, write};

}  // namespace gkfuse
