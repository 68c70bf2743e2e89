#include "receipts/databases.h"

#include "receipts/pool.h"
#include "receipts/url.h"

namespace onceguard::receipts {

Databases::Databases() = default;
Databases::~Databases() = default;

void Databases::ask(core::ReceiptRequest request, Handler handler) { pool_for(*request.policy).ask(request, handler); }

Pool& Databases::pool_for(const core::ReceiptPolicy& policy) {
  const std::scoped_lock lock{mutex_};
  std::unique_ptr<Pool>& pool = pools_[{policy.url, policy.folder}];
  if (!pool) {
    // The URL is read on the pool's thread, because that may read a file of certificates.
    pool = std::make_unique<Pool>([url = policy.url, folder = policy.folder](const std::stop_token& stop) {
      return connector_for(url, folder)(stop);
    });
  }
  return *pool;
}

}  // namespace onceguard::receipts
