#include "http/body/decimal.h"

#include <algorithm>

#include "core/text.h"

namespace onceguard::http {

Decimal::Decimal(std::string_view spelled) {
  if (spelled.starts_with('-')) {
    sign_ = "-";
    spelled.remove_prefix(1);
  }
  if (const std::size_t e = std::min(spelled.find('e'), spelled.find('E')); e != std::string_view::npos) {
    // visit_json() lets no exponent of more than nine digits through.
    const std::string_view power = spelled.substr(spelled.find_first_of("0123456789", e));
    exponent_ = static_cast<std::int64_t>(core::parse_unsigned(power).value_or(0)) * (spelled[e + 1] == '-' ? -1 : 1);
    spelled = spelled.substr(0, e);
  }
  digits_ = core::take_until(spelled, '.');
  digits_ += spelled;
  const std::size_t significant = digits_.find_last_not_of('0') + 1;
  exponent_ += static_cast<std::int64_t>(digits_.size() - significant) - std::ssize(spelled);
  digits_.resize(significant);
  digits_.erase(0, digits_.find_first_not_of('0'));
}

std::string Decimal::scientific() const {
  if (digits_.empty()) return "0";
  return exponent_ == 0 ? sign_ + digits_ : sign_ + digits_ + 'e' + std::to_string(exponent_);
}

std::string Decimal::plain() const {
  constexpr std::int64_t most_zeros = 64;
  const std::int64_t point = std::ssize(digits_) + exponent_;
  if (digits_.empty() || exponent_ > most_zeros || point < -most_zeros) return scientific();
  if (exponent_ >= 0) return sign_ + digits_ + std::string(static_cast<std::size_t>(exponent_), '0');
  if (point <= 0) return sign_ + "0." + std::string(static_cast<std::size_t>(-point), '0') + digits_;
  return sign_ + std::string{digits_}.insert(static_cast<std::size_t>(point), 1, '.');
}

}  // namespace onceguard::http
