#include "schedule/cpu/local_tensors.h"

#include <algorithm>
#include <span>

#include "schedule/cpu/staged.h"

namespace gkfuse {
namespace {

/// The elements of the widest register tile's row. The pitch gets half as many more, so that the rows of a block do not
/// all fall into one cache set.
constexpr int64_t kPanel = 32;

void for_each_access(LoopSpace& space, const std::function<void(BufferId&, Index&)>& visit) {
  for (Term& term : space.terms) {
    if (term.kind == Term::Kind::kLoad) visit(term.buffer, term.index);
  }
  for (Store& store : space.stores) visit(store.buffer, store.index);
}

bool is_read_in(std::span<const LoopSpace> stages, BufferId buffer) {
  const auto loads_it = [&](const Term& term) { return term.kind == Term::Kind::kLoad && term.buffer == buffer; };
  return std::ranges::any_of(stages,
                             [&](const LoopSpace& stage) { return std::ranges::any_of(stage.terms, loads_it); });
}

/// A local tensor that the first of the stages reads for the last time, and only where it makes `store`.
std::optional<BufferId> find_replaceable(std::span<const LoopSpace> stages, const Store& store,
                                         const std::vector<Buffer>& buffers) {
  const LoopSpace& space = stages[0];
  if (space.stores.size() > 1 || std::ranges::any_of(space.terms, &Term::is_contraction)) return std::nullopt;
  for (const Term& term : space.terms) {
    if (term.kind != Term::Kind::kLoad || is_read_in(stages.subspan(1), term.buffer)) continue;
    const Buffer& old = buffers[term.buffer];
    const bool is_alike =
        old.is_local && old.dtype == buffers[store.buffer].dtype && old.size == buffers[store.buffer].size;
    const std::vector<bool> all(space.terms.size(), true);
    if (is_alike && !reads_replaced(space, all, {term.buffer, store.index, store.value}, /*is_in_same_loops=*/true))
      return term.buffer;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Buffer> lay_out_local_tensors(std::vector<LoopSpace>& stages, const Extent& rows, int64_t block_rows) {
  std::vector<Buffer> buffers = stages[0].buffers;
  std::vector<Extent> pitches(buffers.size());
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (!buffers[id].is_local) continue;
    const Extent length = *buffers[id].size.divided_by(rows);
    pitches[id] = block_rows == 1 ? length : ceil_div(length, kPanel) * kPanel + kPanel / 2;
    buffers[id].size = pitches[id] * (block_rows == 1 ? 1 : round_up(block_rows, kStageRowStep));
  }
  for (LoopSpace& space : stages) {
    for_each_access(space, [&](const BufferId& buffer, Index& index) {
      if (!buffers[buffer].is_local) return;
      std::vector<std::string> symbols;
      index.offset.collect_symbols(symbols);
      for (const std::string& symbol : symbols) {
        if (symbol == kFirstRow || symbol.starts_with(kCoordinate))
          index.offset = index.offset.substitute({{symbol, 0}});
      }
      if (block_rows > 1) index.strides.back() = pitches[buffer];
    });
  }
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    const Store store = stages[stage].stores[0];
    const std::span<LoopSpace> rest = std::span(stages).subspan(stage);
    const std::optional<BufferId> old =
        buffers[store.buffer].is_local ? find_replaceable(rest, store, buffers) : std::nullopt;
    if (!old) continue;
    for (LoopSpace& space : rest)
      for_each_access(space, [&](BufferId& buffer, const Index&) { buffer = buffer == store.buffer ? *old : buffer; });
    buffers[store.buffer].size = 0;
  }
  return buffers;
}

}  // namespace gkfuse
