#include "expanders/text_attributes.h"

#include <map>

#include "ir/errors.h"
#include "ir/spelling.h"

namespace gkfuse {
namespace {

using Texts = std::vector<std::string>;

/// A blocked layout's logical shape has its channels first.
Texts formats() {
  Texts names = {"NCHW", "NHWC", "NCDHW", "NDHWC"};
  for (int layout = 0; layout <= static_cast<int>(Layout::kC1HWNCoC0); ++layout) {
    names.emplace_back(to_string(static_cast<Layout>(layout)));
  }
  return names;
}

std::string known_text(std::string_view attribute, const std::string& text) {
  static const Texts paddings = {"valid", "same", "pad"};
  static const std::map<std::string_view, Texts> choices = {
      {"approximate", {"none", "tanh"}},
      {"format", formats()},
      {"mode", {"constant", "reflect", "edge", "circular", "symmetric"}},
      {"pad_mode", paddings},
      {"padding_mode", paddings},
      {"reduction", {"none", "mean", "sum", "batchmean"}},
  };
  const auto known = choices.find(attribute);
  ensure(known != choices.end(), "each text attribute has a list of its values");
  for (const std::string& choice : known->second) {
    if (equal_ignoring_case(choice, text)) return choice;
  }
  throw BadInput("expected '{}' to be one of {}, found '{}'{}", attribute, fmt::join(known->second, ", "), text,
                 suggestion(text, known->second));
}

}  // namespace

Attributes with_known_texts(const Attributes& attrs) {
  Attributes known = attrs;
  for (const auto& [name, value] : attrs) {
    if (const auto* text = std::get_if<std::string>(&value)) known.set({name, known_text(name, *text)});
  }
  return known;
}

}  // namespace gkfuse
