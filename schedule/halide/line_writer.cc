#include "schedule/halide/line_writer.h"

#include "ir/memory.h"
#include "schedule/halide/intrinsics.h"

namespace gkfuse {
namespace {

using Halide::Int;
using Halide::UInt;

constexpr int kWords = kCacheLineBytes / 2;

Expr number_in(const std::string& name) { return load(name, Int(64), position(0)); }
Expr line_in(const std::string& name) { return load(name, UInt(16), run_of(position(0), kWords)); }

Expr counting_from(const Expr& first) {
  return hl::Ramp::make(converted(Int(16), first), hl::make_one(Int(16)), kWords);
}

}  // namespace

LineWriter::LineWriter(Scope& function, std::string buffer)
    : buffer_(std::move(buffer)),
      begin_(function.allocate(Int(64), 1)),
      end_(function.allocate(Int(64), 1)),
      first_(function.allocate(UInt(16), kWords)),
      latest_(function.allocate(UInt(16), kWords)) {
  for (const std::string& name : {begin_, end_}) function.add(store(name, position(0), position(0)));
  for (const std::string& name : {first_, latest_})
    function.add(store(name, position(0), hl::make_zero(UInt(16, kWords))));
}

Expr LineWriter::place_in_line(const Expr& word) const {
  return bits_as(Int(64), byte_address(buffer_, word * position(2)) >> 1) & position(kWords - 1);
}

void LineWriter::begin_task(Scope& task, const Address& address, const Block& block) const {
  Expr first = address.origin;
  for (size_t axis = 0; axis < block.size(); ++axis) first += block[axis].begin * position(address.strides[axis]);
  const Expr word = task.bind(first * position(byte_size(address.dtype) / 2));
  Scope jump(task, 0);
  end_run(jump);
  for (const std::string& name : {begin_, end_}) jump.add(store(name, position(0), word));
  task.add(hl::IfThenElse::make(word != number_in(end_), jump.finish()));
}

void LineWriter::write(Scope& tile, const Address& address, const Expr& value) const {
  const Expr stored = in_memory_order(tile, address, value);
  const int words = byte_size(address.dtype) / 2;
  const Expr inside = tile.bind(tile.count_inside(tile.lanes(address.axes())));
  for (int done = 0; done < lane_count(stored); done += kWords / words) {
    const int count = std::min(kWords / words, lane_count(stored) - done);
    const Expr wanted =
        hl::is_const(inside) ? position(count) : Halide::clamp(inside - position(done), position(0), position(count));
    append(tile, tile.bind(Halide::reinterpret(UInt(16, count * words), slice(stored, done, count))),
           tile.bind(wanted * position(words)));
  }
}

void LineWriter::append(Scope& scope, const Expr& words, const Expr& count) const {
  std::vector<int> picks(kWords);
  for (int lane = 0; lane < kWords; ++lane) picks[lane] = std::min(lane, lane_count(words) - 1);
  const Expr fresh = scope.bind(shuffle({words}, picks));
  const Expr latest = scope.bind(line_in(latest_));
  const Expr end = scope.bind(number_in(end_));
  const Expr waiting = scope.bind(place_in_line(end));
  const Expr line = scope.bind(intrinsics::pick_words(latest, fresh, counting_from(position(kWords) - waiting)));
  const Stmt leave =
      hl::IfThenElse::make(end - waiting >= number_in(begin_),
                           intrinsics::non_temporal_store(byte_address(buffer_, (end - waiting) * position(2)), line),
                           store(first_, position(0), line));
  scope.add(hl::IfThenElse::make(waiting + count >= position(kWords), leave));
  scope.add(store(latest_, position(0), intrinsics::pick_words(latest, fresh, counting_from(count))));
  scope.add(store(end_, position(0), end + count));
}

void LineWriter::end_run(Scope& scope) const {
  const Expr begin = scope.bind(number_in(begin_));
  const Expr end = scope.bind(number_in(end_));
  const auto store_last = [&](const Expr& count, const std::string& line, const Expr& start) {
    scope.add(store(buffer_, start, line_in(line), counting_from(count - position(kWords)) >= 0));
  };
  const Expr head = scope.bind((position(0) - place_in_line(begin)) & position(kWords - 1));
  store_last(Halide::select(begin + head <= end, head, position(0)), first_, begin + head - position(kWords));
  store_last(Halide::min(place_in_line(end), end - begin), latest_, end - position(kWords));
}

}  // namespace gkfuse
