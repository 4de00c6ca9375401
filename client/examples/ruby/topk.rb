# Asks gpu-topkd for the best 2 of each row. With Debian's ruby-msgpack:
#
#     export GPU_TOPK_ADDRESS=unix:$XDG_RUNTIME_DIR/gpu-topkd.sock
#     ruby topk.rb
require "msgpack"
require "socket"

def call(socket, method, params)
  socket.write([0, 1, method, [params]].to_msgpack)
  _type, _id, error, result = MessagePack::Unpacker.new(socket).read
  raise error if error

  result
end

network, place = ENV.fetch("GPU_TOPK_ADDRESS").split(":", 2)
host, _, port = place.rpartition(":")
socket = network == "unix" ? UNIXSocket.new(place) : TCPSocket.new(host.delete("[]"), port)
token = ENV.fetch("GPU_TOPK_TOKEN", "")
call(socket, "auth", { token: token }) unless token.empty?

scores = [[0.5, 2.5, -1, 2.5], [9, 7, 8.25, 1]]
result = call(socket, "topk", { data: scores.flatten.pack("e*"), dtype: "float32", shape: [2, 4], k: 2 })

result["indices"].unpack("q<*").zip(result["values"].unpack("e*")).each_with_index do |(index, value), i|
  puts format("row %d: index %d, value %.2f", i / 2, index, value)
end
