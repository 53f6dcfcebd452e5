#include "arguments.h"

#include <string_view>

namespace gkfuse::adapter {
namespace {

const Argument kMissing = Unknown{};

}  // namespace

bool is_floating(const Type& type) {
  return type.dtype != nullptr && std::string_view(type.dtype).find("float") != std::string_view::npos;
}

const Argument& Arguments::at(size_t index) const {
  return index < call_.arguments.size() ? call_.arguments[index] : kMissing;
}

const Argument& Arguments::at(const std::string& name) const {
  return has(name) ? call_.attributes.at(name) : kMissing;
}

double Arguments::real_of(const Argument& number) {
  const auto* integer = std::get_if<int64_t>(&number);
  return integer != nullptr ? static_cast<double>(*integer) : as<double>(number);
}

Operand Arguments::operator[](size_t index) const {
  const auto* tensor = std::get_if<Operand>(&at(index));
  return tensor != nullptr ? *tensor : constant(at(index));
}

Operands Arguments::first(size_t count) const {
  Operands operands;
  for (size_t i = 0; i < count; ++i) operands.push_back((*this)[i]);
  return operands;
}

Ints Arguments::integers(size_t index) const {
  if (is_none(index)) return {};
  return std::holds_alternative<int64_t>(at(index)) ? Ints{integer(index)} : as<Ints>(at(index));
}

Operand Arguments::constant(const Argument& number) const {
  for (const Argument& argument : call_.arguments) {
    if (const auto* tensor = std::get_if<Operand>(&argument)) return constant(number, tensor->type.dtype);
  }
  return constant(number, result().dtype);
}

Operand Arguments::filler(size_t index) const {
  return std::holds_alternative<Operand>(at(index)) ? (*this)[index] : constant(at(index), result().dtype);
}

Operand Arguments::constant(const Argument& number, const char* dtype) const {
  const Type type{dtype};
  if (dtype == nullptr) throw Declined("gkfuse does not take its element type or its unknown rank");
  if (is_floating(type) || std::string_view(dtype) == "bool") {
    return {gkfuse_add_number(graph_, dtype, real_of(number)), type};
  }
  // Its low bytes, so that it wraps as MindSpore's cast does.
  return {gkfuse_add_constant(graph_, type.view(), &as<int64_t>(number)), type};
}

}  // namespace gkfuse::adapter
