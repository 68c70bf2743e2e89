#include "http/jwt.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <charconv>
#include <jwt/algorithm.hpp>

#include "core/text.h"
#include "core/units.h"
#include "http/body/json.h"

namespace onceguard::http {
namespace {

constexpr std::size_t most_remembered_bytes = 8 * core::mib;
constexpr std::size_t entry_overhead = 128;

std::optional<std::string> from_base64url(std::string_view encoded) {
  std::string text{encoded.substr(0, encoded.find_last_not_of('=') + 1)};
  const auto is_digit = [](char c) {
    return core::is_digit(c) || (core::lower(c) >= 'a' && core::lower(c) <= 'z') || c == '-' || c == '_';
  };
  if (text.size() % 4 == 1 || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  const std::size_t size = text.size() * 3 / 4;
  text.resize((text.size() + 3) / 4 * 4, '=');
  std::string bytes(text.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size())) < 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

struct Signature {
  std::string_view encoded;
  std::string_view bytes;
};

using Verifier = bool (*)(std::string_view key, std::string_view text, const Signature& signature);

// cpp-jwt's own comparison does not take constant time.
template <class Algorithm>
bool has_mac(std::string_view key, std::string_view text, const Signature& signature) {
  const auto [mac, error] = jwt::HMACSign<Algorithm>::sign(key, text);
  return !error && mac.size() == signature.bytes.size() &&
         CRYPTO_memcmp(mac.data(), signature.bytes.data(), mac.size()) == 0;
}

template <class Algorithm>
bool is_signed(std::string_view key, std::string_view text, const Signature& signature) {
  return jwt::PEMSign<Algorithm>::verify(key, text, signature.encoded).first;
}

// Whether a time claim is absent, or is a number that `holds`.
template <class Holds>
bool time_claim_holds(std::string_view claims, const char* name, Holds holds) {
  const FieldValue found = find_in_json(claims, {name});
  double seconds = 0;
  const char* const end = std::to_address(found.text.end());
  const auto [stop, error] = std::from_chars(found.text.data(), end, seconds);
  return !found.occurs || (error == std::errc{} && stop == end && holds(seconds));
}

// `position` counts the file's blocks from 1, for the message.
JwtVerifier::Key parse_public_key(std::string_view pem, std::size_t position) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text{BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                       BIO_free};
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{
      pem.find("PRIVATE KEY") == std::string::npos ? PEM_read_bio_PUBKEY(text.get(), nullptr, no_password, nullptr)
                                                   : nullptr,
      EVP_PKEY_free};
  ERR_clear_error();
  const int type = key ? EVP_PKEY_get_base_id(key.get()) : EVP_PKEY_NONE;
  if (type != EVP_PKEY_RSA && type != EVP_PKEY_EC) {
    throw core::BadValue{fmt::format(
        "holds no RSA or EC public key in PEM form{}; make one with `openssl pkey -pubout` from a private key, or with "
        "`openssl x509 -pubkey -noout` from a certificate",
        position > 1 ? fmt::format(" in its block {}", position) : "")};
  }
  return {.text = std::string{pem}, .family = type == EVP_PKEY_RSA ? "RS" : "ES"};
}

}  // namespace

std::shared_ptr<const JwtVerifier> JwtVerifier::from_secret(std::string secret) {
  if (secret.empty()) throw core::BadValue{"is empty; give it the secret that signs the tokens"};
  // Anyone who knew the public key could then sign with it.
  if (secret.find("-----BEGIN") != std::string::npos)
    throw core::BadValue{"is a PEM key; name its file in jwt.public_key"};
  return std::make_shared<JwtVerifier>(std::vector<Key>{{.text = std::move(secret), .family = "HS"}});
}

std::shared_ptr<const JwtVerifier> JwtVerifier::from_pem(std::string_view pem) {
  constexpr std::string_view begin = "-----BEGIN ";
  std::vector<Key> keys;
  std::size_t position = 0;
  for (std::size_t start = pem.find(begin); start != std::string_view::npos;) {
    const std::size_t next = pem.find(begin, start + 1);
    const std::string_view block = pem.substr(start, next - start);
    start = next;
    ++position;
    // `openssl x509 -pubkey` prints the certificate beside its key, and `ecparam` the curve.
    const std::string_view label = block.substr(begin.size());
    if (label.starts_with("CERTIFICATE") || label.starts_with("EC PARAMETERS")) continue;
    keys.push_back(parse_public_key(block, position));
  }
  if (keys.empty()) keys.push_back(parse_public_key(pem, 1));
  return std::make_shared<JwtVerifier>(std::move(keys));
}

std::string_view time_fault_of(std::string_view claims, core::WallTime now, core::Duration leeway) {
  const auto seconds_at = [](core::WallTime time) {
    return std::chrono::duration<double>{time.time_since_epoch()}.count();
  };
  if (!time_claim_holds(claims, "exp", [&](double expires) { return seconds_at(now - leeway) < expires; })) {
    return "has expired";
  }
  if (!time_claim_holds(claims, "nbf", [&](double begins) { return seconds_at(now + leeway) >= begins; })) {
    return "is not valid yet";
  }
  return {};
}

std::optional<std::string> JwtVerifier::verified_claims(std::string_view token) const {
  const core::Digest digest = core::sha256(token);
  {
    const std::scoped_lock lock{mutex_};
    if (const auto known = verified_.find(digest); known != verified_.end()) return known->second;
  }
  auto claims = verify(token);
  if (!claims) return std::nullopt;
  const std::scoped_lock lock{mutex_};
  if (verified_bytes_ > most_remembered_bytes) {
    verified_.clear();
    verified_bytes_ = 0;
  }
  verified_bytes_ += claims->size() + entry_overhead;
  verified_.emplace(digest, *claims);
  return claims;
}

// Only the signature is left to the library. Whole-token decoders refuse good tokens for their `typ`, round long
// numbers, and believe the token about its algorithm.
std::optional<std::string> JwtVerifier::verify(std::string_view token) const {
  const std::string_view signed_text = token.substr(0, token.rfind('.'));
  const auto header = from_base64url(core::take_until(token, '.'));
  auto claims = from_base64url(core::take_until(token, '.'));
  const auto signature = from_base64url(token);
  if (!header || !claims || !signature || signature->empty() || find_in_json(*header, {"crit"}).occurs)
    return std::nullopt;

  static const std::map<std::string, Verifier> verifiers{
      {"HS256", has_mac<jwt::algo::HS256>},   {"HS384", has_mac<jwt::algo::HS384>},
      {"HS512", has_mac<jwt::algo::HS512>},   {"RS256", is_signed<jwt::algo::RS256>},
      {"RS384", is_signed<jwt::algo::RS384>}, {"RS512", is_signed<jwt::algo::RS512>},
      {"ES256", is_signed<jwt::algo::ES256>}, {"ES384", is_signed<jwt::algo::ES384>},
      {"ES512", is_signed<jwt::algo::ES512>}};
  const auto verifier = verifiers.find(find_in_json(*header, {"alg"}).text);
  const bool good = verifier != verifiers.end() && std::ranges::any_of(keys_, [&](const Key& key) {
                      return verifier->first.starts_with(key.family) &&
                             verifier->second(key.text, signed_text, {token.substr(0, token.find('=')), *signature});
                    });
  ERR_clear_error();  // OpenSSL keeps them for each thread, where they would confuse the next TLS call
  return good ? std::move(claims) : std::nullopt;
}

}  // namespace onceguard::http
