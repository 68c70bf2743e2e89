#include "stores/encryption/cipher.h"

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "support/golden.h"
#include "support/operations.h"

namespace onceguard::stores {
namespace {

using enum Cipher::Field;
using testing::bytes_of;

EncryptionKey key_from(unsigned char first) {
  EncryptionKey key{};
  std::iota(key.begin(), key.end(), first);
  return key;
}

const std::string id = "orders:" + std::string(63, '0') + '1';

class Encryption : public ::testing::Test {
 protected:
  Keyring keyring{{key_from(0)}};
  Cipher cipher{keyring};
};

// Another implementation made these from the description in docs/formats.md.
TEST_F(Encryption, TheGoldenFieldsDecrypt) {
  const auto stored = bytes_of(testing::golden("encrypted_reply_e1.bin"));
  const std::string clear = testing::golden("stored_reply_h1.bin");
  EXPECT_EQ(core::view_of(cipher.decrypt(reply, id, stored)), clear);
  EXPECT_EQ(core::view_of(cipher.decrypt(label, id, bytes_of(testing::golden("encrypted_label_e1.bin")))),
            R"({"json.order":"7"})");
  EXPECT_EQ(cipher.encrypt(reply, id, clear)->substr(0, 4), stored->substr(0, 4));
}

TEST_F(Encryption, AFieldOfAnySizeComesBackAndShowsOnlyItsSize) {
  for (const std::string& clear :
       {std::string{}, std::string{"H"}, std::string{"V1secret"}, std::string(100'000, 's')}) {
    const core::SharedBytes stored = cipher.encrypt(reply, id, clear);
    EXPECT_EQ(stored->size(), clear.size() + 40);
    EXPECT_EQ(stored->substr(0, 4), std::string("E1\0\0", 4));
    EXPECT_EQ(stored->find("secret"), std::string::npos);
    EXPECT_EQ(*Cipher{keyring}.decrypt(reply, id, stored), clear);
  }
}

TEST_F(Encryption, NothingDecryptsThatWasChangedCutOrMoved) {
  const core::SharedBytes stored = cipher.encrypt(reply, id, "H1 paid");
  for (std::size_t i = 2; i < stored->size(); ++i) {
    std::string changed = *stored;
    changed[i] = static_cast<char>(changed[i] ^ 1);
    EXPECT_EQ(cipher.decrypt(reply, id, bytes_of(changed)), nullptr) << i;
    EXPECT_EQ(cipher.decrypt(reply, id, bytes_of(stored->substr(0, i))), nullptr) << i;
    EXPECT_EQ(core::view_of(cipher.decrypt(reply, id, stored)), "H1 paid");
  }
  EXPECT_EQ(cipher.decrypt(reply, "orders:another", stored), nullptr);
  EXPECT_EQ(cipher.decrypt(label, id, stored), nullptr);
}

TEST_F(Encryption, NoSaltAndCounterRepeat) {
  Cipher other{keyring};
  std::set<std::string> heads;
  for (int i = 0; i < 1000; ++i) {
    if (i % 300 == 0) keyring.replace({key_from(0)});
    for (Cipher* const one : {&cipher, &other}) heads.insert(one->encrypt(reply, id, "same")->substr(0, 24));
  }
  EXPECT_EQ(heads.size(), 2000U);
}

TEST_F(Encryption, TheFirstKeyEncryptsAndARemovedOneNoLongerDecrypts) {
  ASSERT_TRUE(cipher.has_keys());
  const core::SharedBytes old = cipher.encrypt(reply, id, "old");
  keyring.replace({key_from(1), key_from(0)});
  EXPECT_EQ(core::view_of(cipher.decrypt(reply, id, old)), "old");
  const core::SharedBytes recent = cipher.encrypt(reply, id, "recent");

  keyring.replace({key_from(1)});
  EXPECT_EQ(cipher.decrypt(reply, id, old), nullptr);
  EXPECT_EQ(core::view_of(cipher.decrypt(reply, id, recent)), "recent");
  EXPECT_EQ(core::view_of(cipher.decrypt(reply, id, bytes_of("V1clear"))), "V1clear");
}

TEST(EncryptionKey, IsReadAsPeoplePasteIt) {
  EncryptionKey expected{};
  expected.fill(0xff);
  for (const std::string& text : {std::string(42, '/') + "8=", " " + std::string(42, '_') + "8\r\n"}) {
    EXPECT_EQ(parse_encryption_key(text), expected);
  }
}

}  // namespace
}  // namespace onceguard::stores
