// A Go service that commits a receipt with each POST /payments?cents=N. It needs the module github.com/lib/pq.
//
// Usage: go run payments.go PORT postgresql://USER@HOST/DATABASE
package main

import (
	"database/sql"
	"fmt"
	"log"
	"net/http"
	"os"

	_ "github.com/lib/pq"
)

func insertPayment(tx *sql.Tx, cents string) (string, error) {
	var id int
	err := tx.QueryRow("INSERT INTO payments (cents) VALUES ($1) RETURNING id", cents).Scan(&id)
	return fmt.Sprintf(`{"payment": %d}`, id), err
}

func pay(db *sql.DB, request *http.Request) (string, error) {
	tx, err := db.Begin()
	if err != nil {
		return "", err
	}
	defer tx.Rollback()
	body, err := insertPayment(tx, request.URL.Query().Get("cents"))
	if err != nil {
		return "", err
	}
	if receipt := request.Header.Get("Onceguard-Receipt"); receipt != "" {
		_, err := tx.Exec("INSERT INTO onceguard_receipts (receipt, status, body) VALUES ($1, 201, $2)", receipt, body)
		if err != nil {
			return "", err
		}
	}
	return body, tx.Commit()
}

func main() {
	db, err := sql.Open("postgres", os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/payments", func(response http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodPost {
			response.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		body, err := pay(db, request)
		if err != nil {
			log.Print(err)
			response.WriteHeader(http.StatusInternalServerError)
			return
		}
		response.Header().Set("Content-Type", "application/json")
		response.WriteHeader(http.StatusCreated)
		fmt.Fprint(response, body)
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
