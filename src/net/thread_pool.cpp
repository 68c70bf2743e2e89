#include "net/thread_pool.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <exception>

namespace onceguard::net {

struct ThreadPool::Pool : boost::asio::thread_pool {
  using thread_pool::thread_pool;
};

ThreadPool::ThreadPool(std::size_t count) : pool_{std::make_unique<Pool>(count)} {}
ThreadPool::~ThreadPool() = default;

void ThreadPool::run(core::Task work, core::Loop& loop, core::Task done) {
  boost::asio::post(pool_->get_executor(), [work = std::move(work), &loop, done = std::move(done)] {
    try {
      work();
      loop.post(done);
    } catch (...) {
      loop.post([error = std::current_exception()] { std::rethrow_exception(error); });
    }
  });
}

}  // namespace onceguard::net
