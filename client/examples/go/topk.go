// Asks gpu-topkd for the best 2 of each row, through the stock MessagePack-RPC client of ugorji's codec.
//
// With Debian's golang-github-ugorji-go-codec-dev:
//
//	export GPU_TOPK_ADDRESS=unix:$XDG_RUNTIME_DIR/gpu-topkd.sock
//	GO111MODULE=off GOPATH=/usr/share/gocode go run topk.go
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log"
	"net"
	"net/rpc"
	"os"
	"strings"

	"github.com/ugorji/go/codec"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	network, place, _ := strings.Cut(os.Getenv("GPU_TOPK_ADDRESS"), ":")
	conn, err := net.Dial(network, place)
	check(err)
	handle := &codec.MsgpackHandle{WriteExt: true} // the current MessagePack, which tells bytes from text
	client := rpc.NewClientWithCodec(codec.MsgpackSpecRpc.ClientCodec(conn, handle))
	defer client.Close()
	if token := os.Getenv("GPU_TOPK_TOKEN"); token != "" {
		check(client.Call("auth", map[string]any{"token": token}, new(bool)))
	}

	var data bytes.Buffer
	check(binary.Write(&data, binary.LittleEndian, [2][4]float32{{0.5, 2.5, -1, 2.5}, {9, 7, 8.25, 1}}))
	request := map[string]any{"data": data.Bytes(), "dtype": "float32", "shape": []int{2, 4}, "k": 2}
	var reply struct {
		Indices []byte `codec:"indices"`
		Values  []byte `codec:"values"`
	}
	check(client.Call("topk", request, &reply))

	var indices [2][2]int64
	var values [2][2]float32
	check(binary.Read(bytes.NewReader(reply.Indices), binary.LittleEndian, &indices))
	check(binary.Read(bytes.NewReader(reply.Values), binary.LittleEndian, &values))
	for row := range indices {
		for i, index := range indices[row] {
			fmt.Printf("row %d: index %d, value %.2f\n", row, index, values[row][i])
		}
	}
}
