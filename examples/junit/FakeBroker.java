import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Starts {@code quiesce serve}, and sends it requests and events. It ends with this JVM at the latest. */
final class FakeBroker implements AutoCloseable {
    record Reply(int status, String body) {
        /** The first string with this key. A real test would use its project's JSON library. */
        String get(String key) {
            Matcher found = Pattern.compile("\"" + key + "\":\\s*\"([^\"]*)\"").matcher(body);
            return found.find() ? found.group(1) : null;
        }
    }

    final String url;
    private final String token;
    private final String control;
    private final Process process;
    private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    FakeBroker(String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(System.getenv().getOrDefault("QUIESCE", "quiesce"), "serve"));
        command.addAll(List.of(arguments));
        process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String line = process.inputReader().readLine();
        if (line == null) {
            throw new IOException("quiesce serve did not start; its message is above");
        }
        Reply about = new Reply(200, line);
        url = about.get("url");
        token = about.get("token");
        control = about.get("control");
    }

    /** A GET if the body is null. A lost request or reply is an IOException. */
    Reply send(String target, String body) throws IOException, InterruptedException {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(target));
        request.header("Authorization", "Bearer " + token);
        if (body != null) {
            request.header("Content-Type", "application/json").POST(HttpRequest.BodyPublishers.ofString(body));
        }
        HttpResponse<String> response = http.send(request.build(), HttpResponse.BodyHandlers.ofString());
        return new Reply(response.statusCode(), response.body());
    }

    /** Single quotes stand for double ones. */
    Reply event(String json) throws IOException, InterruptedException {
        Reply reply = send(control + "/events", json.replace('\'', '"'));
        if (reply.status() != 200) {
            throw new IllegalStateException(reply.get("error"));
        }
        return reply;
    }

    Reply state() throws IOException, InterruptedException {
        return send(control + "/state", null);
    }

    @Override
    public void close() throws InterruptedException {
        process.toHandle().destroy();
        process.waitFor();
    }
}
