# One daemon that keeps collections on a volume, behind the service gpu-topkd-collections:7411. It needs NVIDIA's
# device plugin, the image of deploy/container/Dockerfile, and a secret gpu-topkd whose keys `tokens` and
# `read-tokens` have a token on each line.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gpu-topkd-collections
spec:
  serviceName: gpu-topkd-collections
  replicas: 1 # writes are not replicated, so a second would have collections of its own
  selector:
    matchLabels:
      app.kubernetes.io/name: gpu-topkd-collections
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gpu-topkd-collections
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9411"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # more than --grace-period
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch # or each start would open the private files to the group
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: gpu-topkd
          image: gpu-topkd:0.1.0
          command: [gpu-topkd]
          args:
            - --backend=gpu # a pod that has lost its GPU fails, and never serves from the CPU in its place
            - --listen=tcp:0.0.0.0:7411
            - --metrics=tcp:0.0.0.0:9411
            - --token-file=/etc/gpu-topkd/tokens
            - --read-token-file=/etc/gpu-topkd/read-tokens
            - --data-dir=/data/collections
          ports:
            - name: topk
              containerPort: 7411
            - name: metrics
              containerPort: 9411
          resources:
            requests:
              cpu: "2"
              memory: 32Gi
            limits:
              memory: 32Gi
              nvidia.com/gpu: 1
          startupProbe: # not /readyz, which waits for the collections however long they take to load
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tokens
              mountPath: /etc/gpu-topkd
              readOnly: true
            - name: data
              mountPath: /data
      volumes:
        - name: tokens
          secret:
            secretName: gpu-topkd
            defaultMode: 0440
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 32Gi
---
apiVersion: v1
kind: Service
metadata:
  name: gpu-topkd-collections
spec:
  selector:
    app.kubernetes.io/name: gpu-topkd-collections
  ports:
    - name: topk
      port: 7411
      targetPort: topk
