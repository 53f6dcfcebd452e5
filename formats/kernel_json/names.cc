#include "formats/kernel_json/names.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "dialects/mindspore/attributes.h"
#include "ir/errors.h"
#include "ir/marks.h"
#include "ir/spelling.h"

namespace gkfuse {
namespace {

using Names = std::vector<std::string>;

const std::string* find_name(const Names& names, std::string_view name) {
  const auto found = std::ranges::find_if(names, [&](const auto& known) { return equal_ignoring_case(known, name); });
  return found == names.end() ? nullptr : &*found;
}

struct Keys {
  Names read;
  /// Labels, and hints for MindSpore's own compilers.
  Names bookkeeping;
};

const Keys& keys_of(KernelPart part) {
  // In the order of the enum.
  static const std::array<Keys, 4> keys = {{
      {{"op", "input_desc", "op_desc", "output_desc"},
       {"process", "platform", "version", "id", "composite", "composite_graph", "op_full_name", "node_name",
        "graph_mode", "buffer_stitch", "parallel_fusion", "recompute_ops", "target_info", "compute_capability"}},
      {{"name", "input_desc", "output_desc", "attr"}, {"impl_path", "ptr_address", "process", "fusion"}},
      {{"tensor_name", "data_type", "shape", "format", "value", "ori_shape", "symbolic_shape"},
       {"name", "ori_format", "range", "ori_range"}},
      {{"name", "value"}, {"data_type"}},
  }};
  return keys[static_cast<size_t>(part)];
}

void check_unknown_key(KernelPart part, std::string_view key) {
  if (const std::string hint = suggestion(key, keys_of(part).read); !hint.empty()) {
    throw BadInput("unknown key '{}'{}", key, hint);
  }
  if (part != KernelPart::kOperator) return;
  // An operator would run with its defaults after either of these.
  if (equal_ignoring_case(key.substr(0, 4), "attr")) throw BadInput("unknown key '{}'; did you mean 'attr'?", key);
  if (mindspore::is_meaningful(key) || Marks::is_name(key)) throw BadInput("'{}' belongs in the list 'attr'", key);
}

const Names& foreign_formats() {
  static const Names names = {"FracZ",       "FRACTAL_Z_C04", "FRACTAL_ZN_LSTM", "FRACTAL_ZN_RNN",
                              "ND_RNN_BIAS", "NC1HWC0_C04",   "NC1KHKWHWC0",     "NC4HW4"};
  return names;
}

Names all_formats() {
  Names names = {"NCHW", "NHWC", "NCDHW", "NDHWC", "ND",    "NC",    "NCW",          "NWC",        "HWCN",
                 "CHWN", "HWKC", "HWCK",  "KCHW",  "DHWCN", "DHWNC", "ChannelFirst", "ChannelLast"};
  for (int layout = 0; layout <= static_cast<int>(Layout::kC1HWNCoC0); ++layout) {
    names.emplace_back(to_string(static_cast<Layout>(layout)));
  }
  names.insert(names.end(), foreign_formats().begin(), foreign_formats().end());
  return names;
}

}  // namespace

void UnknownNames::report(std::string_view kind, std::string_view name) {
  const auto [what, is_new] = reported_.insert(fmt::format("{} '{}'", kind, name));
  if (is_new && !is_quiet_) spdlog::warn("the unknown {} is ignored", *what);
}

void check_keys(KernelPart part, const std::vector<std::string_view>& keys, UnknownNames& unknown) {
  const Keys& known = keys_of(part);
  std::vector<const std::string*> seen;
  for (const std::string_view key : keys) {
    if (const std::string* read = find_name(known.read, key)) {
      if (std::ranges::count(seen, read) > 0) throw BadInput("the key '{}' stands twice", *read);
      seen.push_back(read);
    } else if (find_name(known.bookkeeping, key) == nullptr) {
      check_unknown_key(part, key);
      unknown.report("key", key);
    }
  }
}

std::string spell_operator(const std::string& name, const OpTable& table) {
  if (table.find(name) != nullptr) return name;
  const std::string* found = nullptr;
  const auto consider = [&](const std::string& known) {
    if (!equal_ignoring_case(known, name)) return;
    if (found != nullptr && table.find(*found) != table.find(known)) {
      throw BadInput("the operator '{}' could be '{}' or '{}'", name, *found, known);
    }
    if (found == nullptr) found = &known;
  };
  for (const OpDef* op : table.all()) {
    consider(op->name);
    std::ranges::for_each(op->aliases, consider);
  }
  return found != nullptr ? *found : name;
}

std::string spell_format(std::string_view name) {
  static const Names names = all_formats();
  if (name.empty()) return "";
  if (const std::string* known = find_name(names, name)) return *known;
  throw BadInput("unknown format '{}'{}", name, suggestion(name, names));
}

bool is_foreign_format(std::string_view format) { return find_name(foreign_formats(), format) != nullptr; }

}  // namespace gkfuse
