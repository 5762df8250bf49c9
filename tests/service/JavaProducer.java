import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes each line of a file as a key to each topic. Arguments: SERVERS FILE TOPIC... */
public class JavaProducer {
    public static void main(String[] args) throws Exception {
        List<String> keys = Files.readAllLines(Path.of(args[1]));
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            for (String topic : List.of(args).subList(2, args.length)) {
                for (String key : keys) {
                    producer.send(new ProducerRecord<>(topic, key, "java"));
                }
            }
        }
    }
}
