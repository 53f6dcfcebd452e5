#include "formats/census.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <functional>

namespace gkfuse {

int64_t count_occurrences(std::string_view text, std::string_view part) {
  const std::boyer_moore_horspool_searcher searcher(part.begin(), part.end());
  int64_t count = 0;
  for (const char* next = text.begin(); (next = std::search(next, text.end(), searcher)) != text.end(); ++next) ++count;
  return count;
}

int64_t count_fields(std::string_view message, int outer, int inner) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(message.data()),
                                                static_cast<int>(message.size()));
  uint32_t tag = 0;
  while ((tag = stream.ReadTag()) != Wire::MakeTag(outer, Wire::WIRETYPE_LENGTH_DELIMITED)) {
    if (!Wire::SkipField(&stream, tag)) return 0;
  }
  stream.ReadLengthAndPushLimit();
  int64_t count = 0;
  while (Wire::SkipField(&stream, tag = stream.ReadTag())) count += Wire::GetTagFieldNumber(tag) == inner ? 1 : 0;
  return count;
}

}  // namespace gkfuse
