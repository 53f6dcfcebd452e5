#include "plugin/host/variants.h"

#include <algorithm>

#include "ir/errors.h"
#include "ir/extent_ties.h"
#include "plugin/pipeline.h"

namespace gkfuse {
namespace {

/// A region remembers the sized programs of this many shapes, and then forgets them all.
constexpr size_t kMaxRecentShapes = 128;

bool matches(const Ints& pattern, const Ints& shape) {
  return std::ranges::equal(pattern, shape,
                            [](int64_t wanted, int64_t found) { return wanted == -1 ? found >= 0 : wanted == found; });
}

}  // namespace

Variants::Variants(Graph source, std::shared_ptr<const Program> first, InputShapes declared, Compile compile)
    : declared_(std::move(declared)), compile_(std::move(compile)), first_{std::move(source), std::move(first)} {}

bool Variants::is_dynamic() const {
  return std::ranges::any_of(declared_, [](const Ints& shape) { return std::ranges::count(shape, -1) != 0; });
}

std::shared_ptr<const SizedProgram> Variants::sized_for(const InputShapes& shapes) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = recent_.find(shapes); known != recent_.end()) return known->second;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (matches(declared_[i], shapes[i])) continue;
    throw BadInput("input '{}': expected the shape [{}], found [{}]", first_.source.inputs()[i].name,
                   fmt::join(declared_[i], ","), fmt::join(shapes[i], ","));
  }
  if (recent_.size() == kMaxRecentShapes) recent_.clear();
  return recent_.emplace(shapes, choose(shapes)).first->second;
}

std::shared_ptr<const SizedProgram> Variants::choose(const InputShapes& shapes) const {
  if (auto sized = try_variant(first_, shapes)) return sized;
  for (auto& [pattern, variant] : others_) {
    if (!variant.program) continue;
    if (auto sized = try_variant(variant, shapes)) return sized;
  }
  Graph exact = with_input_shapes(first_.source, shapes);
  try {
    if (auto sized = try_variant(variant_for(pattern_for(shapes)), shapes)) return sized;
  } catch (const std::runtime_error&) {  // An operator needs to know an extent, which `exact` tells it.
  }
  return std::make_shared<const SizedProgram>(compile_(std::move(exact)), Bindings{});
}

InputShapes Variants::pattern_for(const InputShapes& shapes) const {
  InputShapes pattern = declared_;
  const auto pin = [&](const InputShapes& ones) {
    for (size_t i = 0; i < ones.size(); ++i) {
      for (size_t axis = 0; axis < ones[i].size(); ++axis) {
        if (ones[i][axis] == 1 && shapes[i][axis] == 1) pattern[i][axis] = 1;
      }
    }
  };
  // The first variant's ties may come from operators outside the region, so its own are found anew.
  pin(broadcast_axes(variant_for(declared_).source, shapes));
  // A 1 that has broadcast before is likely to stay, so this variant will serve the earlier ones' shapes too.
  for (const auto& [earlier, variant] : others_) pin(earlier);
  return pattern;
}

Variants::Variant& Variants::variant_for(const InputShapes& pattern) const {
  if (!others_.contains(pattern)) others_.emplace(pattern, Variant{with_input_shapes(first_.source, pattern), nullptr});
  return others_.at(pattern);
}

std::shared_ptr<const SizedProgram> Variants::try_variant(Variant& variant, const InputShapes& shapes) const {
  const Graph& source = variant.source;
  const Bindings bindings = bind_symbols(source, shapes);
  if (bindings.size() != source.symbols().size()) return nullptr;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (static_shape(substitute(source.type(source.inputs()[i].value).shape, bindings)) != shapes[i]) return nullptr;
  }
  if (!bindings.empty() && specialize(reference_form(source), bindings).has_empty_tensor()) return nullptr;
  if (!variant.program) variant.program = compile_(source);
  return std::make_shared<const SizedProgram>(variant.program, bindings);
}

}  // namespace gkfuse
