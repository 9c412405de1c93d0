import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/**
 * Curator's mutex under two of the lab's faults. With Curator and Jackson in CLASSPATH, run:
 * zksim lab -- java CuratorInTheLab.java lost-create-reply
 */
final class CuratorInTheLab {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final String SERVERS = System.getenv("ZKSIM_CONNECT");

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "lost-create-reply" -> lostCreateReply();
            case "cut-off-follower" -> cutOffFollower();
            default -> throw new IllegalArgumentException("choose lost-create-reply or cut-off-follower");
        }
    }

    /** Curator passes: it finds its node again by the id in its name. */
    static void lostCreateReply() throws Exception {
        try (CuratorFramework client = connect(SERVERS, 40_000)) {
            // Otherwise the next create would be the one that fails for want of a parent.
            client.create().forPath("/orders");
            lab("drop", "{'frame': 'reply', 'operation': 'create', 'path': '/orders/'}");

            InterProcessMutex mutex = new InterProcessMutex(client, "/orders");
            mutex.acquire();
            List<String> queue = client.getChildren().forPath("/orders");
            if (queue.size() != 1 || !queue.get(0).endsWith("0000000000")) {
                throw new AssertionError("expected only the node of the first create, not " + queue);
            }
            System.out.println("recovered with one node in the queue");
            mutex.release();
        }
    }

    /** Curator fails, and so does the lab: a follower that is cut off still answers its clients' pings. */
    static void cutOffFollower() throws Exception {
        String status = lab("status", "{}");
        try (CuratorFramework holder = connect(addressOf("follower", status), 4_000);
                CuratorFramework rival = connect(addressOf("leader", status), 40_000)) {
            new InterProcessMutex(holder, "/orders").acquire();
            lab("enter", section(holder));
            lab("partition", "{'target': 'holder-follower'}");

            new InterProcessMutex(rival, "/orders").acquire();
            lab("enter", section(rival));
            if (holder.getZookeeperClient().isConnected()) {
                System.out.println("the rival holds the lock, and the first holder has heard of no trouble");
            }
            lab("heal", "{}");
        }
    }

    static CuratorFramework connect(String servers, int sessionMillis) throws InterruptedException {
        CuratorFramework client =
                CuratorFrameworkFactory.newClient(servers, sessionMillis, sessionMillis, new RetryNTimes(5, 100));
        client.start();
        client.blockUntilConnected();
        return client;
    }

    static String section(CuratorFramework client) throws Exception {
        return "{'lock': '/orders', 'client': " + client.getZookeeperClient().getZooKeeper().getSessionId() + "}";
    }

    static String addressOf(String role, String status) throws Exception {
        for (JsonNode server : new ObjectMapper().readTree(status).get("servers")) {
            if (server.get("role").asText().equals(role)) {
                return server.get("address").asText();
            }
        }
        throw new IllegalStateException("no " + role + " in " + status);
    }

    /** Sends one command. Single quotes stand for double ones. */
    static String lab(String command, String fields) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(System.getenv("ZKSIM_CONTROL") + "/" + command))
                .POST(HttpRequest.BodyPublishers.ofString(fields.replace('\'', '"')))
                .build();
        HttpResponse<String> response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() != 200) {
            throw new IllegalStateException(response.body());
        }
        return response.body();
    }
}
