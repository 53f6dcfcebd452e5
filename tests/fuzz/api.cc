// A program for libFuzzer that reads its input as calls of the C API, right and wrong. Besides crashes, it reports
// faults of gkfuse's own, and kernels that differ from the interpreter.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>

#include "dialects/mindspore/rules.h"
#include "expanders/operators.h"
#include "plugin/api/gkfuse.h"

namespace gkfuse {
namespace {

constexpr size_t kMostCalls = 24;
/// Larger graphs are built and drawn, but not compiled.
constexpr double kMostElements = 20'000;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s: %s\n", what, gkfuse_last_error());
  std::abort();
}

int checked(int status) {
  require(status != GKFUSE_FAULT, "a fault");
  return status;
}

double count_elements(const gkfuse_type& type) {
  double count = 1;
  for (const int64_t extent : std::span(type.shape, type.rank)) count *= std::max(2.0, static_cast<double>(extent));
  return count;
}

size_t bytes_of(const gkfuse_type& type) {
  return TensorType{parse_dtype(type.dtype), Shape(type.shape, type.shape + type.rank)}.bytes().value();
}

template <typename Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

class Caller {
 public:
  explicit Caller(std::span<const uint8_t> choices) : choices_(choices) {}

  void play() {
    checked(gkfuse_compiler_set(compiler_.get(), "check", "1"));
    checked(gkfuse_compiler_set(compiler_.get(),
                                one_of({"threads", "profile", "max_kernels", "disabled_operators", "x"}),
                                one_of({"", "1", "2", "-1", "Add,,Mul", "99999999999999999999"})));
    graph_.reset(gkfuse_graph_create(compiler_.get(), one_of({"g", "", "\"/图"})));
    const bool fuses = below(4) == 0;
    const bool is_host = below(2) == 0;
    for (size_t calls = 0; calls < kMostCalls && !choices_.empty(); ++calls) call();
    checked(gkfuse_add_named_output(graph_.get(), one_of({"out", "x", ""}), values_ - 1));
    require(gkfuse_graph_dot(graph_.get()) != nullptr, "no picture");
    if (!fuses || !is_small()) return;
    checked(gkfuse_graph_save(graph_.get(), "/dev/null"));
    if (is_host) {
      const int regions = checked(gkfuse_fuse(graph_.get()));
      for (int i = 0; i < regions; ++i) run({gkfuse_region_create(graph_.get(), i), gkfuse_region_destroy});
    } else if (const Owned<gkfuse_region> whole(gkfuse_compile(graph_.get()), gkfuse_region_destroy); whole) {
      run(whole);
    } else {
      checked(gkfuse_last_status());
    }
    require(gkfuse_compiler_profile(compiler_.get(), "trace") != nullptr, "no trace");
    for (const char* statistic : {"failed_regions", "mismatches"})
      require(gkfuse_compiler_statistic(compiler_.get(), statistic) == 0, statistic);
  }

 private:
  size_t below(size_t limit) {
    if (choices_.empty()) return 0;
    const size_t byte = choices_.front();
    choices_ = choices_.subspan(1);
    return (limit > 256 ? byte * 256 + below(256) : byte) % limit;
  }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  int64_t any_integer() {
    if (below(16) < 15) return one_of<int64_t>({1, 2, 3, 4, 0, -1, 5, 16, 17, -2});
    return one_of<int64_t>({INT64_MIN, INT64_MAX, INT32_MAX, int64_t{1} << 32, int64_t{1} << 20});
  }

  const Ints& any_integers() {
    Ints& list = lists_.emplace_back(below(6));
    for (int64_t& number : list) number = any_integer();
    return list;
  }

  const char* any_dtype() {
    return one_of(
        {"float32", "float32", "float16", "int32", "int64", "bool", "bfloat16", "float64", "uint8", "complex64", "x"});
  }

  gkfuse_type any_type() {
    const Ints& shape = any_integers();
    return {below(32) == 31 ? nullptr : any_dtype(), shape.data(), shape.size()};
  }

  /// Now and then one that the graph lacks.
  gkfuse_value any_value() { return values_ - 1 - static_cast<int>(below(values_ + 1)); }

  gkfuse_attribute any_attribute(const char* name) {
    static constexpr std::array kReals = {0.5, 0.0, -1.0, 1e300, static_cast<double>(NAN)};
    const size_t kind = below(8);
    if (kind == 5) return {.name = name, .real = &kReals[below(kReals.size())]};
    if (kind == 6) return {.name = name, .text = any_dtype()};
    if (kind == 7)
      return {.name = name, .text = one_of({"same", "valid", "pad", "NCHW", "NHWC", "FRACTAL_NZ", "mean"})};
    const Ints& list = kind < 3 ? lists_.emplace_back(1, any_integer()) : any_integers();
    return {.name = name, .integers = list.data(), .integer_count = list.size()};
  }

  void call() {
    gkfuse_graph* graph = graph_.get();
    switch (below(15)) {
      case 0:
      case 1:
      case 2:
        return made(gkfuse_add_input(graph, one_of({"x", "y", "x\n"}), any_type()));
      case 3:
        return made(gkfuse_add_number(graph, any_dtype(), static_cast<double>(any_integer())));
      case 4: {
        const Ints& list = any_integers();
        return made(gkfuse_add_constant(graph, {"int64", lists_.emplace_back(1, list.size()).data(), 1}, list.data()));
      }
      case 5:
        checked(below(2) == 0 ? gkfuse_add_output(graph, any_value())
                              : gkfuse_add_order(graph, static_cast<int>(below(4)), static_cast<int>(below(8))));
        return;
      case 6:
        checked(
            gkfuse_set_call_site(graph, one_of({"a.0", "", ".", "Gradients/b-C/-", "<图>"}), one_of({"", "f.py:1"})));
        return;
      case 7:
      case 8:
        return add_call();
      default:
        return add_node();
    }
  }

  void add_node() {
    static const std::vector<const OpDef*> ops = builtin_operators().all();
    const OpDef& op = *ops[below(ops.size())];
    std::vector<gkfuse_value> operands(op.min_operands() + (below(4) == 3 ? 1 : 0));
    for (gkfuse_value& operand : operands) operand = any_value();
    std::vector<gkfuse_attribute> attributes;
    for (const AttrDef& attribute : op.attrs) {
      if (below(2) == 1) attributes.push_back(any_attribute(names_.emplace_back(attribute.name).c_str()));
    }
    if (below(16) == 15) attributes.push_back(any_attribute(one_of({"stage", "recompute", "x"})));
    gkfuse_node_description node{op.name.c_str(), operands.data(), operands.size(), attributes.data(),
                                 attributes.size()};
    gkfuse_value result = 0;
    if (below(4) < 3) {
      const int count = checked(gkfuse_apply(graph_.get(), &node, &result));
      return made(count < 0 ? count : result + count - 1);
    }
    const gkfuse_type type = any_type();
    node.results = &type;
    node.result_count = 1;
    made(checked(gkfuse_add_node(graph_.get(), &node, &result)) < 0 ? -1 : result);
  }

  gkfuse_item any_item(const char* name, bool may_be_list = true) {
    gkfuse_item item{.name = name, .kind = static_cast<gkfuse_item_kind>(below(may_be_list ? 8 : 7))};
    item.integer = item.kind == GKFUSE_ITEM_VALUE ? any_value() : any_integer();
    item.real = one_of({0.5, 0.0, -1.0, 1e300});
    item.text = one_of({"same", "NHWC", "mean", ""});
    std::vector<gkfuse_item>& items = items_.emplace_back(item.kind == GKFUSE_ITEM_LIST ? below(5) : 0);
    for (gkfuse_item& inner : items) inner = any_item(nullptr, false);
    item.items = items.data();
    item.count = items.size();
    return item;
  }

  /// One of MindSpore's operators, through its dialect. Most of them keep the type of their first operand.
  void add_call() {
    const auto& rules = mindspore::all_rules().by_name();
    const auto& [name, rule] = *std::next(rules.begin(), static_cast<int64_t>(below(rules.size())));
    std::vector<gkfuse_item> items(rule.parameters.size() + (below(8) == 7 ? 1 : 0));
    for (gkfuse_item& item : items)
      item = below(2) == 0 ? gkfuse_item{.kind = GKFUSE_ITEM_VALUE, .integer = any_value()} : any_item(nullptr);
    if (below(4) == 3) items.push_back(any_item(one_of({"axis", "format", "keep_dims", "stage", "x"})));
    const gkfuse_type type = values_ > 0 && below(4) < 3 ? type_of(values_ - 1) : any_type();
    const gkfuse_call call{name.c_str(), items.data(), items.size(), &type, 1};
    gkfuse_value result = 0;
    made(checked(gkfuse_add_call(graph_.get(), "mindspore", &call, &result)) < 0 ? -1 : result);
  }

  void made(gkfuse_value value) { values_ = std::max(values_, checked(value) + 1); }

  gkfuse_type type_of(gkfuse_value value) {
    gkfuse_type type{};
    require(gkfuse_value_type(graph_.get(), value, &type) == GKFUSE_OK, "no type");
    type.shape = lists_.emplace_back(type.shape, type.shape + type.rank).data();
    return type;
  }

  bool is_small() {
    for (gkfuse_value value = 0; value < values_; ++value) {
      if (count_elements(type_of(value)) > kMostElements) return false;
    }
    return true;
  }

  void run(const Owned<gkfuse_region>& region) {
    require(region != nullptr, "no region");
    const gkfuse_ids ids = gkfuse_region_describe(region.get())->inputs;
    std::vector<gkfuse_type> types;
    for (const gkfuse_value input : std::span(ids.ids, ids.count)) {
      gkfuse_type& type = types.emplace_back(type_of(input));
      Ints& shape = lists_.emplace_back(type.shape, type.shape + type.rank);
      std::ranges::replace(shape, -1, static_cast<int64_t>((lists_.size() + values_) % 3));
      type.shape = shape.data();
    }
    const Owned<gkfuse_region> bound(gkfuse_region_bind(region.get(), types.data()), gkfuse_region_destroy);
    if (!bound) return require(gkfuse_last_status() != GKFUSE_FAULT, "a fault");
    const gkfuse_region_description& described = *gkfuse_region_describe(bound.get());
    types.insert(types.end(), described.output_types, described.output_types + described.outputs.count);
    std::vector<std::vector<uint8_t>> buffers;
    std::vector<void*> ports;
    ports.reserve(types.size());
    // Bytes of 1 are a valid element of every type.
    for (const gkfuse_type& type : types) ports.push_back(buffers.emplace_back(bytes_of(type), 1).data());
    std::vector<std::byte> workspace(gkfuse_region_workspace(bound.get(), 1));
    const int status =
        gkfuse_region_run(bound.get(), ports.data(), ports.data() + ids.count, workspace.data(), nullptr);
    require(status == GKFUSE_OK || status == GKFUSE_BAD_INDEX, "no run");
  }

  std::span<const uint8_t> choices_;
  const Owned<gkfuse_compiler> compiler_{gkfuse_compiler_create(nullptr, nullptr), gkfuse_compiler_destroy};
  Owned<gkfuse_graph> graph_{nullptr, gkfuse_graph_destroy};
  gkfuse_value values_ = 0;
  /// What the descriptions point at.
  std::deque<Ints> lists_;
  std::deque<std::string> names_;
  std::deque<std::vector<gkfuse_item>> items_;
};

}  // namespace
}  // namespace gkfuse

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gkfuse::Caller({data, size}).play();
  return 0;
}
