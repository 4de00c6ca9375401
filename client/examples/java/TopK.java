// Asks gpu-topkd for the best 2 of each row. With Java 16 or newer and Debian's libmsgpack-java:
//
//     export GPU_TOPK_ADDRESS=unix:$XDG_RUNTIME_DIR/gpu-topkd.sock
//     java -cp /usr/share/java/msgpack-core.jar TopK.java
import static org.msgpack.value.ValueFactory.*;

import java.io.IOException;
import java.net.*;
import java.nio.*;
import java.nio.channels.SocketChannel;
import java.util.Map;
import org.msgpack.core.*;
import org.msgpack.value.*;

public class TopK {
    static Value call(SocketChannel socket, String method, Value params) throws IOException {
        Value request = newArray(newInteger(0), newInteger(1), newString(method), newArray(params));
        MessagePack.newDefaultPacker(socket).packValue(request).flush();
        ArrayValue reply = MessagePack.newDefaultUnpacker(socket).unpackValue().asArrayValue();
        if (!reply.get(2).isNilValue()) throw new IOException(reply.get(2).toString());
        return reply.get(3);
    }

    static ByteBuffer array(Map<Value, Value> result, String name) {
        return result.get(newString(name)).asBinaryValue().asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
    }

    static SocketAddress parse(String address) {
        if (address.startsWith("unix:")) return UnixDomainSocketAddress.of(address.substring(5));
        int colon = address.lastIndexOf(':');
        return new InetSocketAddress(address.substring(4, colon), Integer.parseInt(address.substring(colon + 1)));
    }

    public static void main(String[] args) throws IOException {
        try (SocketChannel socket = SocketChannel.open(parse(System.getenv("GPU_TOPK_ADDRESS")))) {
            String token = System.getenv().getOrDefault("GPU_TOPK_TOKEN", "");
            if (!token.isEmpty()) call(socket, "auth", newMap(newString("token"), newString(token)));

            float[] scores = {0.5f, 2.5f, -1, 2.5f, 9, 7, 8.25f, 1};
            ByteBuffer data = ByteBuffer.allocate(Float.BYTES * scores.length).order(ByteOrder.LITTLE_ENDIAN);
            data.asFloatBuffer().put(scores);
            Map<Value, Value> result = call(socket, "topk", newMap(
                newString("data"), newBinary(data.array()),
                newString("dtype"), newString("float32"),
                newString("shape"), newArray(newInteger(2), newInteger(4)),
                newString("k"), newInteger(2))).asMapValue().map();

            ByteBuffer indices = array(result, "indices"), values = array(result, "values");
            for (int i = 0; indices.hasRemaining(); i++) {
                System.out.printf("row %d: index %d, value %.2f%n", i / 2, indices.getLong(), values.getFloat());
            }
        }
    }
}
