// What gkfuse writes its JSON with.
#pragma once

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <cstdio>
#include <string_view>

namespace gkfuse {

/// Builds one JSON document.
class JsonWriter {
 public:
  JsonWriter() { writer_.SetIndent(' ', 2); }

  void value(std::string_view text) { writer_.String(text.data(), static_cast<rapidjson::SizeType>(text.size())); }
  void value(int64_t number) { writer_.Int64(number); }
  void value(double number) { writer_.Double(number); }

  template <typename Value>
  void field(const char* key, const Value& content) {
    writer_.Key(key);
    value(content);
  }

  template <typename Fields>
  void object(Fields fields) {
    writer_.StartObject();
    fields();
    writer_.EndObject();
  }

  template <typename Fields>
  void object_field(const char* key, Fields fields) {
    writer_.Key(key);
    object(fields);
  }

  template <typename Items, typename Write>
  void list(const Items& items, Write write) {
    writer_.StartArray();
    for (const auto& item : items) write(item);
    writer_.EndArray();
  }

  template <typename Items, typename Write>
  void list_field(const char* key, const Items& items, Write write) {
    writer_.Key(key);
    list(items, write);
  }

  template <typename Items>
  void list_field(const char* key, const Items& items) {
    list_field(key, items, [&](const auto& item) { value(item); });
  }

  const char* text() const { return buffer_.GetString(); }
  void print() const { std::puts(text()); }

 private:
  rapidjson::StringBuffer buffer_;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer_{buffer_};
};

}  // namespace gkfuse
