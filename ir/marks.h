// What a user says of where and when an operator runs.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace gkfuse {

/// Texts by the names of MindSpore's attributes. Most operators have none, and copies are cheap.
class Marks {
 public:
  using Entries = std::map<std::string, std::string, std::less<>>;

  static constexpr std::string_view kDevice = "primitive_target";
  static constexpr std::string_view kStage = "stage";
  static constexpr std::string_view kRole = "ms_role";
  static constexpr std::string_view kRank = "rank_id";
  static constexpr std::string_view kInputShards = "in_strategy";
  static constexpr std::string_view kOutputShards = "out_strategy";
  /// "1" if late readers should compute the result again, and "0" if none may.
  static constexpr std::string_view kRecompute = "recompute";
  /// "1" for the copy that those readers use.
  static constexpr std::string_view kDuplicated = "duplicated";
  static constexpr std::array kNames = {kDevice,      kStage,        kRole,      kRank,
                                        kInputShards, kOutputShards, kRecompute, kDuplicated};

  static bool is_name(std::string_view name);

  /// Empty if it is not set.
  std::string_view operator[](std::string_view name) const;
  /// Throws BadInput for another name than those above.
  void set(std::string_view name, std::string text);

  bool empty() const { return !entries_; }
  bool is_duplicate() const { return (*this)[kDuplicated] == "1"; }
  const Entries& entries() const;

  bool operator==(const Marks& other) const { return entries_ == other.entries_ || entries() == other.entries(); }

 private:
  std::shared_ptr<const Entries> entries_;
};

}  // namespace gkfuse
