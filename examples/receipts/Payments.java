// A Spring JDBC service that commits a receipt with each POST /payments?cents=N. It needs spring-jdbc and
// PostgreSQL's JDBC driver.
//
// Usage: java -cp JARS Payments.java PORT 'jdbc:postgresql://HOST/DATABASE?user=USER'

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import javax.sql.DataSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.support.TransactionTemplate;

public class Payments {
  private final JdbcTemplate jdbc;
  private final TransactionTemplate transaction;

  Payments(DataSource database) {
    jdbc = new JdbcTemplate(database);
    transaction = new TransactionTemplate(new DataSourceTransactionManager(database));
  }

  String insertPayment(int cents) {
    int id = jdbc.queryForObject("INSERT INTO payments (cents) VALUES (?) RETURNING id", Integer.class, cents);
    return "{\"payment\": " + id + "}";
  }

  // An exception rolls the transaction back.
  String pay(int cents, String receipt) {
    return transaction.execute(status -> {
      String body = insertPayment(cents);
      if (receipt != null) {
        jdbc.update("INSERT INTO onceguard_receipts (receipt, status, body) VALUES (?, 201, ?)", receipt, body);
      }
      return body;
    });
  }

  void handle(HttpExchange exchange) throws IOException {
    try {
      if (!exchange.getRequestMethod().equals("POST")) {
        exchange.sendResponseHeaders(405, -1);
        return;
      }
      int cents = Integer.parseInt(exchange.getRequestURI().getQuery().replace("cents=", ""));
      String receipt = exchange.getRequestHeaders().getFirst("Onceguard-Receipt");
      byte[] body = pay(cents, receipt).getBytes(StandardCharsets.UTF_8);
      exchange.getResponseHeaders().set("Content-Type", "application/json");
      exchange.sendResponseHeaders(201, body.length);
      exchange.getResponseBody().write(body);
    } catch (RuntimeException error) {
      error.printStackTrace();
      exchange.sendResponseHeaders(500, -1);
    } finally {
      exchange.close();
    }
  }

  public static void main(String[] arguments) throws IOException {
    Payments payments = new Payments(new DriverManagerDataSource(arguments[1]));
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
    server.createContext("/payments", payments::handle);
    server.start();
  }
}
