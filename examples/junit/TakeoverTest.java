import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.util.UUID;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TakeoverTest {
    private static FakeBroker broker;

    @BeforeAll
    static void start() throws Exception {
        broker = new FakeBroker("landed");
    }

    @BeforeEach
    void reset() throws Exception {
        broker.event("{'event': 'reset'}");
    }

    @AfterAll
    static void stop() throws Exception {
        broker.close();
    }

    @Test
    void aReplacementMustAcquireBeforeItReleases() throws Exception {
        assertEquals(200, acquire(broker.url, "1").status());
        broker.event("{'event': 'broker-dies', 'broker': 'A'}");
        String replacement = broker.event("{'event': 'broker-starts', 'broker': 'B'}").get("url");

        assertEquals("runtime_reconciliation_required", release(replacement, "1").get("code"));
        assertEquals("workspace_busy", acquire(replacement, "2").get("code"));

        assertEquals(200, acquire(replacement, "1").status());
        assertEquals(200, release(replacement, "1").status());
        assertEquals(200, acquire(replacement, "2").status());
        assertNull(broker.state().get("property"), "a property was broken");
    }

    @Test
    void aReleaseWhoseReplyIsLostCanBeRepeated() throws Exception {
        acquire(broker.url, "1");
        broker.event("{'event': 'lost-reply', 'route': 'release'}");

        assertThrows(IOException.class, () -> release(broker.url, "1"));
        assertEquals(200, release(broker.url, "1").status());
        assertEquals("runtime_session_not_acquirable", acquire(broker.url, "1").get("code"));
    }

    private static FakeBroker.Reply acquire(String url, String number) throws Exception {
        return post(url, "/tool-sessions:acquire", number, ", \"turnKind\": \"bootstrap\"");
    }

    private static FakeBroker.Reply release(String url, String number) throws Exception {
        return post(url, "/tool-sessions/turn-" + number + ":release", number, "");
    }

    private static FakeBroker.Reply post(String url, String path, String number, String more) throws Exception {
        String body = """
            {"protocolVersion": 1, "requestId": "%s", "harnessSessionId": "session-%s", "runtimeSessionId": "turn-%s"%s}
            """.formatted(UUID.randomUUID(), number, number, more);
        return broker.send(url + "/internal/runtime-broker/v1" + path, body);
    }
}
